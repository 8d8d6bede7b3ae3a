import pytest
from from_sources import in_empty_folder  # noqa: F401


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A PyTorch device, which is also the default one for new tensors."""
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    torch.manual_seed(0)
    with torch.device(request.param):
        yield request.param
