"""KPConvX and Predator's encoder as plain formulas in float64, over a checkpoint's tensors.

The first reproduces the worked example that KPConvX's own program made, and the second's convolution that of
GeoTransformer, which has Predator's.
"""

import torch
from torch.nn.functional import leaky_relu, pad


def act(x):
    return leaky_relu(x, 0.1)


def subsample(points, clouds, cell):
    """The cells' means and clouds, and each point's cell."""
    keys = torch.cat([clouds[:, None], (points / cell).floor().long()], 1)
    unique, members = keys.unique(dim=0, return_inverse=True)
    return pool(points, members, "mean"), unique[:, 0], members


def pool(x, members, how):
    empty = x.new_zeros(int(members.max()) + 1, x.shape[1])
    return empty.scatter_reduce(0, members[:, None].expand_as(x), x, how, include_self=False)


def nearest(queries, supports, count, radius=1e9):
    """Of (points, clouds). A row is padded with the number of supports."""
    gaps = torch.cdist(queries[0], supports[0]).masked_fill(queries[1][:, None] != supports[1], torch.inf)
    gaps, table = gaps.topk(min(count, len(supports[0])), largest=False)
    return table.masked_fill(gaps >= radius, len(supports[0]))


def kernel_gaps(queries, supports, table, kernel):
    """[queries, neighbours, kernel points]"""
    offsets = pad(supports, (0, 0, 0, 1), value=1e6)[table] - queries[:, None]
    return (offsets[:, :, None] - kernel).norm(dim=3)


def gather(x, table):
    return pad(x, (0, 0, 0, 1))[table]


def kpconvx(tensors, model, points, clouds, x, *, unit, classifies=False):
    """`model` is that section of parameters.json, and `unit` is data.init_sub_size."""
    w = {name: tensor.double() for name, tensor in tensors.items()}

    def norm(name, x):
        name += ".norm.batch_norm."
        scaled = (x - w[name + "running_mean"]) / (w[name + "running_var"] + 1e-5).sqrt()
        return scaled * w[name + "weight"] + w[name + "bias"]

    def mlp(name, x):
        return norm(name + ".1", x @ w[name + ".0.weight"].T)

    def unary(name, x):
        return act(norm(name + ".norm", x @ w[name + ".mlp.weight"].T))

    def edges(name, level, x):
        """Each edge's weighted features, and its kernel point."""
        cloud = levels[level]
        table = nearest(cloud, cloud, model["neighbor_limits"][level])
        gaps, closest = kernel_gaps(cloud[0], cloud[0], table, w[name + ".kernel_points"]).min(2)
        extent = unit * model["kp_sigma"] * model["radius_scaling"] ** level
        influence = (1 - gaps / extent).clamp(min=0) if model["kp_influence"] == "linear" else gaps**0
        return gather(x, table) * influence[:, :, None], closest

    def block(name, level, x):
        conv = name + ".conv"
        values, closest = edges(f"encoder_{level + 1}.0.conv" if model["share_kp"] else conv, level, x)
        weights = w[conv + ".weights"].expand(len(x), -1, -1)
        if conv + ".alpha_mlp.0.weight" in w:
            hidden = act(x @ w[conv + ".alpha_mlp.0.weight"].T + w[conv + ".alpha_mlp.1.norm.bias"])
            u = (hidden @ w[conv + ".alpha_mlp.3.weight"].T).view(len(x), weights.shape[1], -1)
            u = (u - u.mean((0, 2), True)) / (u.var((0, 2), False, True) + 1e-5).sqrt()
            u = u * w[conv + ".grpnorm.weight"].view_as(u[0]) + w[conv + ".grpnorm.bias"].view_as(u[0])
            weights = weights * u.sigmoid().repeat_interleave(x.shape[1] // u.shape[2], 2)
        y = (values * weights[torch.arange(len(x))[:, None], closest]).sum(1)
        y = mlp(name + ".down_mlp", act(mlp(name + ".up_mlp", act(norm(name + ".conv_norm", y)))))
        return act(y + (x if x.shape == y.shape else mlp(name + ".mlp_downcut", x)))

    levels, skips = [(points.double(), clouds)], []
    values, closest = edges("stem.conv", 0, x.double())
    x = act(norm("stem.norm", torch.einsum("nhi,nhio->no", values, w["stem.conv.weights"][closest, 0])))
    for level, blocks in enumerate(model["layer_blocks"]):
        if level > 0:
            *coarse, members = subsample(*levels[-1], model["in_sub_size"] * model["radius_scaling"] ** level)
            levels.append(coarse)
            skips.append((x, members))
            x = pool(x, members, "amax")
        for index in range(blocks):
            x = block(f"encoder_{level + 1}.{index}", level, x)
    if classifies:
        x = act(pool(x, levels[-1][1], "mean") @ w["head.0.mlp.weight"].T + w["head.0.norm.norm.bias"])
        return x @ w["head.2.weight"].T + w["head.2.bias"]
    for level, (skip, members) in reversed(list(enumerate(skips))):
        x = unary(f"decoder_unary_{level + 1}", torch.cat([x[members], skip], 1))
        x = block(f"decoder_layer_{level + 1}", level, x)
    return unary("head.0", x) @ w["head.1.weight"].T + w["head.1.bias"]


def counted_convolution(queries, supports, table, x, kernel, weights, extent):
    influence = (1 - kernel_gaps(queries, supports, table, kernel) / extent).clamp(min=0)
    values = gather(x, table)
    count = (values.sum(2) > 0).sum(1, keepdim=True).clamp(min=1)
    return torch.einsum("nhk,nhi,kio->no", influence, values, weights) / count


def predator(tensors, architecture, points, clouds, *, cell, extent, limit):
    """Each block's points and features, and the projection's."""
    w = {name: tensor.double() for name, tensor in tensors.items()}

    def norm(x):
        return torch.nn.functional.instance_norm(x.T[None])[0].T

    def unary(name, x):
        return norm(x @ w[name + ".mlp.weight"].T)

    cloud, x, found = (points.double(), clouds), torch.ones(len(points), 1).double(), {}
    for index, kind in enumerate(architecture):
        name, strided = f"encoder_blocks.{index}", kind.endswith("strided")
        queries = subsample(*cloud, 2 * cell)[:2] if strided else cloud
        table = nearest(queries, cloud, limit, 2.5 * cell)
        y = x if kind == "simple" else act(unary(name + ".unary1", x))
        kernel = w[name + ".KPConv.kernel_points"], w[name + ".KPConv.weights"]
        y = act(norm(counted_convolution(queries[0], cloud[0], table, y, *kernel, extent * cell)))
        if kind != "simple":
            y, x = unary(name + ".unary2", y), gather(x, table).amax(1) if strided else x
            y = act(y + (x if x.shape == y.shape else unary(name + ".unary_shortcut", x)))
        cloud, x, cell = queries, y, cell * (2 if strided else 1)
        found[name] = cloud[0], x
    return found | {"bottle": (cloud[0], x @ w["bottle.weight"][:, :, 0].T + w["bottle.bias"])}
