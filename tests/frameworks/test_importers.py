"""Checkpoints laid out as KPConvX, Pointcept and Predator write them, against dense_networks.py."""

import json
from pathlib import Path

import dense_networks as dense
import kpconv
import numpy as np
import pytest
import torch
from built import golden_file
from golden import assert_close, load

POINTCEPT_CONFIG = """\
weight = None
grid = 0.1  # it's unused (
model = dict(
    type='DefaultSegmentor',
    backbone=dict(
        type='kpconvx_base',
        input_channels=5,
        num_classes=13,
        kp_influence="constant",  # the default is linear
        subsample_size=0.1,
        neighbor_limits=(12, 16, 20),
        layer_blocks=(2, 3, 1,),
        channel_scaling=np.sqrt(2),
        class_w=()),
    criteria=[dict(type='CrossEntropyLoss', loss_weight=1.0)])
data = dict(num_classes=13, names=['wall', 'floor', 'shower curtain', {}])
""".format(", ".join(f"'thing {i}'" for i in range(10)))


class Example:
    def __init__(self):
        folder = golden_file("networks/kpconvx")
        self.settings = json.loads((folder / "parameters.json").read_text())
        self.tensors = torch.load(folder / "checkpoints/current_chkp.tar", weights_only=False)[
            "model_state_dict"
        ]
        self.arrays = load("networks/kpconvx/forward", torch.tensor)[0]
        self.clouds = torch.arange(2).repeat_interleave(self.arrays["lengths"])

    def expected(self):
        data, inputs = self.settings["data"], (self.arrays["points"], self.clouds, self.arrays["features"])
        options = {"unit": data["init_sub_size"], "classifies": data["task"] == "classification"}
        return dense.kpconvx(self.tensors, self.settings["model"], *inputs, **options)

    def check(self, model):
        inputs = (self.arrays[name].numpy() for name in ("points", "features", "lengths"))
        model.save("model")
        assert_close(kpconv.Model.load("model").forward(*inputs, device="cpu"), self.expected())

    def load(self):
        Path("checkpoints").mkdir()
        Path("parameters.json").write_text(json.dumps(self.settings))
        torch.save({"model_state_dict": self.tensors}, "checkpoints/current_chkp.tar")
        return kpconv.Model.load(".")

    def give_each_block_its_kernel(self):
        self.settings["model"]["share_kp"] = False
        for name in self.tensors:
            if name.endswith("kernel_points"):
                self.tensors[name] = self.tensors[name] @ torch.linalg.qr(torch.randn(3, 3))[0]


@pytest.fixture
def example():
    torch.manual_seed(0)
    return Example()


def test_the_formulas_give_the_worked_examples(example):
    assert_close(example.expected(), example.arrays["out_logits"], 1e-5)
    arrays, options = load("ops/conv_count_normalized", torch.tensor)
    queries, supports, table, *rest = (
        arrays[name] for name in ("queries", "supports", "neighbors", "features", "kernel_points", "weights")
    )
    found = dense.counted_convolution(queries, supports, table.long(), *rest, float(options["extent"]))
    assert_close(found + arrays["bias"], arrays["out"], 1e-5)


def test_blocks_with_kernel_points_of_their_own(example):
    example.give_each_block_its_kernel()
    example.check(example.load())


@pytest.mark.parametrize("unit", [0.08, -1])
def test_a_kpconvx_classifier(example, unit):
    example.settings["data"] |= {"task": "classification", "init_sub_size": unit}
    width = len(example.tensors["encoder_3.0.down_mlp.0.weight"])
    example.tensors = {
        name: it for name, it in example.tensors.items() if name.startswith(("stem", "encoder"))
    }
    shapes = {
        "0.mlp.weight": (256, width),
        "0.norm.norm.bias": (256,),
        "2.weight": (13, 256),
        "2.bias": (13,),
    }
    example.tensors |= {f"head.{name}": torch.randn(shape) for name, shape in shapes.items()}
    model = example.load()
    assert model.info.task == "classification"
    example.check(model)


def test_a_pointcept_experiment(example):
    example.give_each_block_its_kernel()
    example.settings["model"]["kp_influence"] = "constant"
    Path("model").mkdir()
    Path("config.py").write_text(POINTCEPT_CONFIG)
    tensors = {f"module.backbone.{name}": it for name, it in example.tensors.items()}
    torch.save(
        {"epoch": 3, "state_dict": tensors, "best_metric_value": np.float64(0.5)}, "model/model_best.pth"
    )
    features = ["x", "y", "z", "red", "green"]
    models = [kpconv.Model.load(path, features=features) for path in (".", "model/model_best.pth")]
    with pytest.raises(kpconv.Error, match="--features"):
        kpconv.Model.load(".")
    for old, new, says in [
        ("size=0.1", "size=grid", "subsample_size to grid"),
        ("kpconvx_base", "PT-v3m1", "type = PT-v3m1"),
        ("backbone=", "other=", "no 'backbone=dict"),
    ]:
        Path("other.py").write_text(POINTCEPT_CONFIG.replace(old, new))
        with pytest.raises(kpconv.Error, match=says):
            kpconv.Model.load(".", features=features, config="other.py")
    Path("model").rename("gone")
    for model in models:
        assert model.info.classes[2] == (2, "shower curtain")
        example.check(model)


def write_predator(architecture, cell):
    tensors, inner, outer = {"epsilon": torch.tensor(-5.0), "gnn.layers.0.weight": torch.ones(3)}, 1, 32
    for index, kind in enumerate(architecture):
        shell = torch.nn.functional.normalize(torch.randn(15, 3)) * 0.66 * 2.5 * cell
        shapes = {"KPConv.weights": (15, 1, outer // 2)}
        if kind != "simple":
            shapes = {
                "unary1.mlp.weight": (outer // 4, inner),
                "KPConv.weights": (15, outer // 4, outer // 4),
                "unary2.mlp.weight": (outer, outer // 4),
            } | ({} if inner == outer else {"unary_shortcut.mlp.weight": (outer, inner)})
        tensors |= {f"encoder_blocks.{index}.{name}": torch.randn(shape) for name, shape in shapes.items()}
        tensors[f"encoder_blocks.{index}.KPConv.kernel_points"] = shell * (torch.arange(15) > 0)[:, None]
        inner = outer // 2 if kind == "simple" else outer
        if kind.endswith("strided"):
            outer, cell = 2 * outer, 2 * cell
    tensors |= {"bottle.weight": torch.randn(24, inner, 1), "bottle.bias": torch.randn(24)}
    torch.save({"state_dict": tensors | {"decoder_blocks.1.mlp.weight": torch.ones(2, 2)}}, "indoor.pth")
    return tensors


@pytest.mark.parametrize(("options", "extent"), [({"cell": 0.1}, 2), ({"config": "indoor.yaml"}, 1.5)])
def test_predators_backbone(example, options, extent):
    architecture = ["simple", "resnetb", *["resnetb_strided", "resnetb", "resnetb"] * 2]
    tensors = write_predator(architecture, 0.1)
    Path("indoor.yaml").write_text(
        "model:\n  first_subsampling_dl: 0.1\n  conv_radius: 2.5\n  KP_extent: 1.5\n"
        "  KP_influence: linear\n  aggregation_mode: sum\n"
    )
    points, lengths = example.arrays["points"], example.arrays["lengths"].numpy()
    expected = dense.predator(
        tensors, architecture, points, example.clouds, cell=0.1, extent=extent, limit=14
    )
    model = kpconv.Model.load("indoor.pth", [14] * 3, **options)
    found = model.compute(points.numpy(), np.ones((len(points), 1), np.float32), lengths, device="cpu")
    assert list(found) == ["encoder_blocks.1", "encoder_blocks.4", "encoder_blocks.7", "bottle"]
    for name, layer in found.items():
        places, features = expected[name]
        assert_close(
            layer.features, features[torch.cdist(torch.tensor(layer.points).double(), places).argmin(1)]
        )
    for wrong, says in [({}, "--cell 0.025"), ({"cell": 0.025}, "radius of about 0.25")]:
        with pytest.raises(kpconv.Error, match=says):
            kpconv.Model.load("indoor.pth", **wrong)
