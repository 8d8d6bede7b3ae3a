import numpy as np
from built import golden_file
from safetensors import safe_open


def golden(name):
    """A worked example's arrays and options."""
    with safe_open(golden_file(f"{name}.safetensors"), "np") as file:
        return file.get_tensors(), file.metadata()


def assert_close(found, expected, share=1e-4):
    assert np.shape(found) == np.shape(expected)
    assert np.abs(found - expected).max() <= share * np.abs(expected).max()


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)
