"""kpconv.torch's modules, with the tensors of the worked examples."""

import copy
import json
import pickle

import kpconv.torch as kp
import pytest
import torch
from built import golden_file
from golden import DEFORMABLE, assert_close, assert_equal, load
from kpconv.compat import _blocks
from torch import tensor
from torch.nn.functional import batch_norm, leaky_relu, linear

MAKERS = {
    "rigid": lambda: kp.KPConv(8, 8, 0.3, bias=True),
    "deformable": lambda: kp.DeformableKPConv(8, 8, 0.3),
    "kpconvd": lambda: kp.KPConvD(8, 0.3),
    "kpconvx": lambda: kp.KPConvX(8, 0.3, group_size=2),
}
WITH_COMPAT = MAKERS | {"compat": lambda: _blocks.KPConv(15, 3, 8, 8, 0.15, 0.3, deformable=True)}


def inputs(count=100):
    points = torch.rand(count, 3)
    return points, points, kp.knn_search(points, points, 10), torch.randn(count, 8)


def test_rigid_worked_example(device):
    t, meta = load("ops/conv_count_normalized", tensor)
    layer = kp.KPConv(5, 7, 1, float(meta["extent"]), bias=True, count_normalized=True)
    layer.load_state_dict({key: t[key] for key in ("weights", "bias", "kernel_points")})
    assert_close(layer(t["queries"], t["supports"], t["neighbors"], t["features"]), t["out"])


@pytest.mark.parametrize("name", DEFORMABLE)
def test_deformable_worked_examples(name, device):
    t, meta = load(f"ops/{name}", tensor)
    layer = kp.DeformableKPConv(
        *t["weights"].shape[1:], 0.5, influence=meta["influence"], modulated=meta["modulated"] == "1"
    )
    assert layer.extent == pytest.approx(float(meta["extent"]))
    layer.load_state_dict({key: t[key.replace("conv.", "")] for key in layer.state_dict()})
    y = layer(t["queries"], t["supports"], t["neighbors"], t["features"].requires_grad_())
    assert_close(y, t["out"])
    assert_close(layer.regularizer[None], t["out_regularizer"])

    offset = {"offset_bias": layer.offset_bias, "offset_weights": layer.offset_conv.weights}
    for key, value in offset.items():
        assert_close(
            torch.autograd.grad(3 * layer.regularizer, value, retain_graph=True)[0],
            3 * t[f"out_regularizer_grad_{key}"],
        )
    y.backward(t["grad_output"])
    for key, value in (offset | {"features": t["features"], "weights": layer.weights}).items():
        assert_close(value.grad, t[f"out_grad_{key}"])


class KPNeXt:
    """A published network, with our modules for its convolutions."""

    def __init__(self, folder, device):
        parameters = json.loads((folder / "parameters.json").read_text())
        self.model, self.cell = parameters["model"], parameters["data"]["init_sub_size"]
        self.state = torch.load(folder / "checkpoints/current_chkp.tar", device)["model_state_dict"]

    def under(self, prefix):
        return {
            key.removeprefix(f"{prefix}."): t for key, t in self.state.items() if key.startswith(f"{prefix}.")
        }

    def norm(self, name, x):
        t = self.under(f"{name}.norm.batch_norm")
        return batch_norm(x, t["running_mean"], t["running_var"], t["weight"], t["bias"])

    def mlp(self, name, x, product="0", norm="1"):
        return self.norm(f"{name}.{norm}", linear(x, self.state[f"{name}.{product}.weight"]))

    def extent(self, level):
        return self.cell * self.model["kp_sigma"] * self.model["radius_scaling"] ** level

    def block(self, name, level, geometry, x, upcut=0):
        tensors = self.under(f"{name}.conv")
        tensors["kernel_points"] = self.state[f"encoder_{level + 1}.0.conv.kernel_points"]
        if "grpnorm.weight" in tensors:
            layer = kp.KPConvX(x.shape[1], self.extent(level), group_size=self.model["inv_groups"])
        else:
            layer = kp.KPConvD(x.shape[1], self.extent(level))
        layer.load_state_dict(tensors)
        wide = act(
            self.mlp(f"{name}.up_mlp", act(self.norm(f"{name}.conv_norm", layer(*geometry, x)))) + upcut
        )
        shortcut = self.mlp(f"{name}.mlp_downcut", x) if self.under(f"{name}.mlp_downcut") else x
        return act(self.mlp(f"{name}.down_mlp", wide) + shortcut), wide if self.model["kpx_upcut"] else 0

    def logits(self, level, points, lengths, x):
        geometry = (
            points,
            points,
            kp.knn_search(points, points, self.model["neighbor_limits"][level], lengths, lengths),
        )
        if level == 0:
            stem = self.under("stem.conv")
            x = kp.convolve(
                *geometry,
                x,
                stem["kernel_points"],
                stem["weights"][:, 0],
                self.extent(0),
                aggregation="closest",
            )
            x = act(self.norm("stem.norm", x))
        upcut = 0
        for index in range(self.model["layer_blocks"][level]):
            x, upcut = self.block(f"encoder_{level + 1}.{index}", level, geometry, x, upcut)
        if level + 1 < len(self.model["layer_blocks"]):
            sub = kp.grid_subsample(
                points, self.model["in_sub_size"] * self.model["radius_scaling"] ** (level + 1), lengths
            )
            coarse = self.logits(
                level + 1, sub.points, sub.lengths, kp.pool_cells(x, sub.inverse, len(sub.points))
            )
            x = torch.cat([kp.nearest_upsample(coarse, sub.inverse), x], 1)
            x = act(self.mlp(f"decoder_unary_{level + 1}", x, "mlp", "norm"))
            x, _ = self.block(f"decoder_layer_{level + 1}", level, geometry, x)
        return x if level > 0 else linear(act(self.mlp("head.0", x, "mlp", "norm")), **self.under("head.1"))


def act(x):
    return leaky_relu(x, 0.1)


@pytest.mark.parametrize("name", ["kpconvd", "kpconvx"])
def test_published_networks(name, device):
    t, _ = load(f"networks/{name}/forward", tensor)
    network = KPNeXt(golden_file(f"networks/{name}"), device)
    assert_close(network.logits(0, t["points"], t["lengths"], t["features"]), t["out_logits"])


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_seed_decides_the_layer(make):
    def state(seed):
        torch.manual_seed(seed)
        return make().state_dict()

    torch.testing.assert_close(state(1), state(1), rtol=0, atol=0)
    assert not torch.equal(state(1)["kernel_points"], state(2)["kernel_points"])


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_every_parameter_learns_and_copies_agree(make, device):
    layer, arguments = make(), inputs()
    y = layer(*arguments)
    y.square().sum().backward()
    assert all(parameter.grad.abs().max() > 0 for parameter in layer.parameters())
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_equal(twin.eval()(*arguments), y)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_one_point(make, device):
    layer = make()
    layer(*inputs(1)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


def test_evaluation_leaves_no_regularizer():
    layer = MAKERS["deformable"]()
    layer(*inputs())
    assert layer.regularizer > 0
    layer.eval()(*inputs())
    assert layer.regularizer is None


def test_other_queries_borrow_attention_from_their_nearest_support(device):
    layer = kp.KPConvX(8, 0.3, normalize_attention=False)
    points, _, table, x = inputs()
    assert_close(layer(points[::2], points, table[::2], x), layer(points, points, table, x)[::2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kp.KPConv(0, 8, 1), "channels"),
        (lambda: kp.KPConv(8, 8, -1), "radius"),
        (lambda: kp.KPConv(8, 8, 1, aggregation="mean"), "closest"),
        (lambda: kp.KPConvD(8, 1, influence="cubic"), "gaussian"),
        (lambda: kp.KPConvX(12, 1), "group_size must divide"),
    ],
)
def test_wrong_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("make", WITH_COMPAT.values(), ids=WITH_COMPAT)
def test_a_layer_built_on_the_meta_device(make, device):
    with torch.device("meta"):
        layer = make()
    layer.to_empty(device=device)
    for value in layer.state_dict().values():
        value.fill_(torch.nan)
    layer.reset_parameters()
    assert all(value.isfinite().all() for value in layer.state_dict().values())
    # Another seed turns and shakes the same arrangement.
    for name, value in make().state_dict().items():
        if name.endswith("kernel_points"):
            found = layer.state_dict()[name]
            torch.testing.assert_close(found.norm(dim=1), value.norm(dim=1), rtol=0, atol=0.03)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("make", WITH_COMPAT.values(), ids=WITH_COMPAT)
def test_a_model_in_half_precision(make, dtype, device):
    layer = make()
    kernel_points = layer.kernel_points.clone()
    torch.nn.Sequential(layer).to(dtype)
    assert layer.weights.dtype == dtype
    torch.testing.assert_close(layer.kernel_points, kernel_points, rtol=0, atol=0)

    points, _, table, x = inputs()
    geometry, x = (points[::2], points, table[::2]), x.to(dtype)
    expected = copy.deepcopy(layer).float()(*geometry, x.float())
    y = layer(*geometry, x)
    assert y.dtype == dtype
    assert (y - expected).norm() < 2 * torch.finfo(dtype).eps * expected.norm()
    y.sum().backward()
    assert layer.weights.grad.abs().max() > 0
    assert layer.to("meta", dtype).kernel_points.is_meta


def test_a_forks_pools_keep_half_precision():
    _, _, table, x = inputs()
    for pool in (_blocks.max_pool, _blocks.closest_pool):
        torch.testing.assert_close(pool(x.half(), table), pool(x, table).half(), rtol=0, atol=0)
