"""The worked examples and comparisons, for the tensors of any framework."""

import comparing
import numpy as np

RIGID = [
    *(f"conv_{h}_{how}" for h in ("linear", "gaussian", "constant") for how in ("sum", "closest")),
    "conv_count_normalized",
    "conv_one_channel_k9",
    "conv_strided_wide",
]
DEFORMABLE = ["conv_deformable", "conv_deformable_gaussian", "conv_deformable_modulated_strided"]


def load(name, convert=np.asarray):
    """The tensors and the metadata of golden/NAME.safetensors."""
    arrays, metadata = comparing.golden(name)
    return {key: convert(value) for key, value in arrays.items()}, metadata


def as_array(value):
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def assert_close(found, expected, share=1e-4):
    comparing.assert_close(as_array(found), as_array(expected), share)


def assert_equal(found, expected):
    found, expected = as_array(found), as_array(expected)
    assert found.shape == expected.shape
    np.testing.assert_array_equal(found, expected)


def on_x(*positions):
    return np.array([[x, 0, 0] for x in positions], np.float32).reshape(-1, 3)


def padded_with_minus_one(table, support_count):
    return np.where(as_array(table) == support_count, -1, as_array(table))
