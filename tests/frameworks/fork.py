"""Stands for a fork of KPConv-PyTorch: its networks, pyramid and loss, over what kpconv.compat offers."""

import torch
from kpconv.compat import KPConv, batch_query, closest_pool, max_pool, subsample_batch
from torch import nn
from torch.nn.functional import leaky_relu


def act(x):
    return leaky_relu(x, 0.1)


class Settings(dict):
    def __init__(self, path):
        pairs = (line.split("=", 1) for line in path.read_text().splitlines() if "=" in line)
        super().__init__((key.strip(), value.strip()) for key, value in pairs)

    def number(self, key):
        return float(self[key])


class Norm(nn.Module):
    def __init__(self, settings, width):
        super().__init__()
        self.batch_norm = nn.BatchNorm1d(width) if settings["use_batch_norm"] == "1" else None
        self.bias = None if self.batch_norm else nn.Parameter(torch.zeros(width))

    def forward(self, x):
        return self.batch_norm(x) if self.batch_norm else x + self.bias


class Unary(nn.Module):
    def __init__(self, settings, inner, outer):
        super().__init__()
        self.mlp, self.batch_norm = nn.Linear(inner, outer, bias=False), Norm(settings, outer)

    def forward(self, x):
        return self.batch_norm(self.mlp(x))


class Block(nn.Module):
    def __init__(self, settings, name, cell, inner, outer):
        super().__init__()
        self.name, simple = name, name.startswith("simple")
        widths = (inner, outer // 2) if simple else (outer // 4, outer // 4)
        self.unary1 = Unary(settings, inner, widths[0]) if inner != widths[0] else None
        self.KPConv = KPConv(
            int(settings["num_kernel_points"]),
            3,
            *widths,
            cell * settings.number("KP_extent"),
            cell * settings.number("conv_radius"),
            KP_influence=settings["KP_influence"],
            aggregation_mode=settings["aggregation_mode"],
            deformable="deformable" in name,
            modulated=settings["modulated"] == "1",
        )
        self.add_module("batch_norm" if simple else "batch_norm_conv", Norm(settings, widths[1]))
        self.unary2 = None if simple else Unary(settings, widths[1], outer)
        self.unary_shortcut = None if simple or inner == outer else Unary(settings, inner, outer)
        self.width = widths[1] if simple else outer

    def forward(self, queries, supports, table, x):
        y = self.KPConv(queries, supports, table, act(self.unary1(x)) if self.unary1 else x)
        if not self.unary2:
            return act(self.batch_norm(y))
        x = max_pool(x, table) if "strided" in self.name else x
        return act(
            self.unary2(act(self.batch_norm_conv(y))) + (self.unary_shortcut(x) if self.unary_shortcut else x)
        )


class Network(nn.Module):
    def __init__(self, settings, head_settings):
        super().__init__()
        self.settings = settings
        self.encoder_blocks, self.decoder_blocks = nn.ModuleList(), nn.ModuleList()
        inner, outer, skips = int(settings["in_features_dim"]), int(settings["first_features_dim"]), []
        for name in settings["architecture"].split():
            if name == "nearest_upsample":
                outer //= 2
                self.decoder_blocks.extend([nn.Identity(), Unary(settings, inner + skips.pop(), outer)])
                inner = outer
            elif name != "unary":
                self.encoder_blocks.append(Block(settings, name, self.cell(len(skips)), inner, outer))
                if "strided" in name:
                    skips.append(inner)
                    outer *= 2
                inner = self.encoder_blocks[-1].width
        self.head_mlp = Unary(head_settings, inner, outer)
        self.head_softmax = Unary(head_settings, outer, int(settings["num_classes"]))

    def cell(self, level):
        return self.settings.number("first_subsampling_dl") * 2**level

    def forward(self, points, lengths, limits, x):
        def search(queries, supports, level, wide):
            radius = self.cell(level) * self.settings.number("deform_radius" if wide else "conv_radius")
            table = batch_query(queries[0], supports[0], queries[1], supports[1], radius=radius)
            return torch.tensor(table[:, : limits[level]]).long()

        levels = [0]
        for block in self.encoder_blocks:
            levels.append(levels[-1] + ("strided" in block.name))
        blocks = list(zip(self.encoder_blocks, levels[:-1], strict=True))
        wide = {level for block, level in blocks if block.name.endswith("deformable")}
        cloud, skips = (points, lengths), []
        for block, level in blocks:
            if "strided" in block.name:
                queries = subsample_batch(*cloud, sampleDl=self.cell(level + 1))
                table = search(queries, cloud, level, block.KPConv.deformable)
                skips.append((x, search(cloud, queries, level + 1, False)))
            else:
                queries, table = cloud, search(cloud, cloud, level, level in wide)
            x, cloud = block(torch.tensor(queries[0]), torch.tensor(cloud[0]), table, x), queries
        for unary in self.decoder_blocks[1::2]:
            skip, table = skips.pop()
            x = act(unary(torch.cat([closest_pool(x, table), skip], 1)))
        return self.head_softmax(act(self.head_mlp(x)))


def regularizer(layer, repulse_extent):
    """From the attributes that KPConv-PyTorch's loss reads."""
    moved = layer.deformed_KP / layer.KP_extent
    gaps = (moved[:, :, None] - moved.detach()[:, None])[:, ~torch.eye(layer.K, dtype=torch.bool)].norm(dim=2)
    repulse = (gaps - repulse_extent).clamp(max=0).square().sum(1).mean() / layer.K
    return 2 * layer.min_d2.mean() / layer.KP_extent**2 + repulse
