"""kpconv.compat's layer, alone and in whole networks with their checkpoints."""

import fork
import numpy as np
import pytest
import torch
from built import golden_file
from golden import DEFORMABLE, assert_close, assert_equal, load, on_x
from kpconv.compat import KPConv
from torch import tensor


def network_of(name):
    folder = golden_file(f"networks/{name}")
    settings = fork.Settings(folder / "parameters.txt")
    # PyTorch reads the format of before 1.6 only as a plain pickle.
    checkpoint = torch.load(folder / "checkpoints/current_chkp.tar", "cpu", weights_only="legacy" not in name)
    state = checkpoint["model_state_dict"]
    network = fork.Network(settings, {"use_batch_norm": "0" if "head_mlp.batch_norm.bias" in state else "1"})
    network.load_state_dict(state)
    return network


def logits_of(network, t):
    return network(t["points"], t["lengths"], t["neighbor_limits"], tensor(t["features"]))


@pytest.mark.parametrize(
    "name", ["rigid", "closest", "gaussian_no_norm_legacy", "deformable_modulated", "mixed"]
)
def test_checkpoints_load_and_give_their_logits(name, device):
    t, _ = load(f"networks/{name}/forward")
    assert_close(logits_of(network_of(name).eval(), t), t["out_logits"])


@pytest.mark.parametrize("name", ["rigid", "deformable_modulated", "mixed"])
def test_a_networks_loss_and_gradients(name, device):
    network = network_of(name)
    t = load(f"networks/{name}/forward")[0] | load(f"networks/{name}/backward")[0]
    loss = torch.nn.functional.cross_entropy(logits_of(network, t), tensor(t["labels"]).long())
    power, repulse_extent = map(network.settings.number, ("deform_fitting_power", "repulse_extent"))
    for module in network.modules():
        if isinstance(module, KPConv) and module.deformable:
            loss = loss + power * fork.regularizer(module, repulse_extent)
    loss.backward()
    assert_close(loss[None], t["out_loss"])
    gradients = {f"grad.{key}": p.grad for key, p in network.named_parameters() if p.requires_grad}
    assert set(gradients) == {key for key in t if key.startswith("grad.")}
    for key, gradient in gradients.items():
        assert_close(gradient, t[key], 1e-3)


def test_one_point_through_five_levels(device):
    settings = fork.Settings(golden_file("networks/rigid/parameters.txt"))
    blocks = "simple " + 4 * "resnetb_deformable_strided resnetb " + 4 * "nearest_upsample unary "
    # PyTorch's own batch norm refuses to train on one row.
    settings.update(architecture=blocks, use_batch_norm="0", in_features_dim="1")
    network = fork.Network(settings, settings)
    logits = network(on_x(0.3), [1], 5 * [20], torch.ones(1, 1))
    logits.sum().backward()
    assert logits.isfinite().all()
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", DEFORMABLE)
def test_what_the_loss_reads(name, autocast, device):
    t, meta = load(f"ops/{name}", tensor)
    options = {"KP_influence": meta["influence"], "deformable": True, "modulated": meta["modulated"] == "1"}
    layer = KPConv(15, 3, *t["weights"].shape[1:], float(meta["extent"]), 0.5, **options)
    layer.load_state_dict({key: t[key.replace("conv.", "")] for key in layer.state_dict()})
    assert layer.min_d2 is None
    with torch.autocast(device, enabled=autocast):
        assert_close(layer(t["queries"], t["supports"], t["neighbors"].long(), t["features"]), t["out"])
        loss = fork.regularizer(layer, float(meta["repulse_extent"]))
    assert_close(layer.deformed_KP, t["out_deformed_kernel_points"])
    assert_close(loss[None], t["out_regularizer"])
    loss.backward()
    assert_close(layer.offset_bias.grad, t["out_regularizer_grad_offset_bias"])
    assert_close(layer.offset_conv.weights.grad, t["out_regularizer_grad_offset_weights"])


def test_padding_attracts_no_kernel_point(device):
    layer = KPConv(1, 3, 1, 1, 1, 1, deformable=True)
    layer.load_state_dict({key: torch.zeros_like(value) for key, value in layer.state_dict().items()})
    layer(
        tensor(on_x(0, 0, 0)), tensor(on_x(np.nan, 2)), tensor([[1, 2], [-1, 1], [2, -1]]), torch.ones(2, 1)
    )
    assert_equal(layer.min_d2, [[4], [4], [0]])


def test_parameters_are_those_that_an_optimiser_saved():
    layer = KPConv(15, 3, 4, 8, 0.12, 0.25, deformable=True, modulated=True)
    assert [(key, *p.shape, p.requires_grad) for key, p in layer.named_parameters()] == [
        ("weights", 15, 4, 8, True),
        ("offset_bias", 60, True),
        ("kernel_points", 15, 3, False),
        ("offset_conv.weights", 15, 4, 60, True),
        ("offset_conv.kernel_points", 15, 3, False),
    ]


@pytest.mark.parametrize(("fixed", "on_the_axis"), [("center", 1), ("verticals", 3)])
def test_fixed_kernel_points(fixed, on_the_axis):
    np.random.seed(0)
    points = KPConv(15, 3, 1, 1, 1, 2, fixed).kernel_points
    assert points[:on_the_axis, :2].abs().max() < 0.1
    assert points[1:].norm(dim=1).mean().item() == pytest.approx(2 * 0.66, abs=0.03)


@pytest.mark.parametrize(
    "wrong", [{"p_dim": 2}, {"KP_influence": "a"}, {"aggregation_mode": "a"}, {"fixed_kernel_points": "a"}]
)
def test_wrong_settings(wrong):
    settings = {
        "kernel_size": 15,
        "p_dim": 3,
        "in_channels": 1,
        "out_channels": 1,
        "KP_extent": 1,
        "radius": 1,
    }
    with pytest.raises(ValueError, match=next(iter(wrong))):
        KPConv(**settings | wrong)
