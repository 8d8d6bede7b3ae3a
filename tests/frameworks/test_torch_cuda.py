"""Devices and streams. The other files' tests run on a GPU too, where there is one."""

from types import SimpleNamespace

import kpconv
import kpconv.torch as kp
import pytest
import torch
from golden import assert_equal
from kpconv import _structs
from kpconv.torch import _layers, _operator, _space
from torch._subclasses import FakeTensorMode


def needs_gpus(count):
    return pytest.mark.skipif(
        torch.cuda.device_count() < count, reason=f"PyTorch finds fewer GPUs than {count}"
    )


def step(points, x, layer):
    sub = kp.grid_subsample(points, 0.1)
    table = kp.radius_search(sub.points, points, 0.15)
    y = layer(sub.points, points, table, x.requires_grad_())
    return sub.points, table, y, *torch.autograd.grad(y.square().sum(), (x, layer.weights))


def inputs(device):
    torch.manual_seed(0)
    return [each.to(device) for each in (torch.rand(5000, 3), torch.randn(5000, 8), kp.KPConv(8, 8, 0.15))]


@needs_gpus(1)
def test_work_follows_the_current_stream():
    points, x, layer = inputs("cuda")
    expected = step(points, x, layer)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # Work on any other stream would read these before they are written.
        late_points, late_x = torch.zeros_like(points), torch.zeros_like(x)
        torch.cuda._sleep(500_000_000)
        found = step(late_points.copy_(points), late_x.copy_(x.detach()), layer)
        for pair in zip(found, expected, strict=True):
            assert_equal(*pair)


@needs_gpus(1)
def test_a_training_step_leaves_the_stream_busy():
    points, x, layer = inputs("cuda")

    def train():
        table = kp.radius_search(points, points, 0.15, 32)
        kp.max_pool(layer(points, points, table, x.requires_grad_()), table).sum().backward()

    train()
    torch.cuda._sleep(2_000_000_000)
    train()
    assert not torch.cuda.current_stream().query()


@needs_gpus(2)
def test_tensors_on_another_gpu():
    with torch.cuda.device(0):
        assert {result.device for result in step(*inputs("cuda:1"))} == {torch.device("cuda:1")}
        assert torch.cuda.current_device() == 0


@needs_gpus(1)
def test_a_module_left_on_the_cpu():
    points, x, layer = inputs("cuda")
    with pytest.raises(ValueError, match=r"is on cpu.*\.to\(device\)"):
        step(points, x, layer.cpu())


# The rest needs no GPU. Stand-ins show what the library would be given, and not what it would do.


@pytest.fixture
def opened(monkeypatch):
    """The options of each context that is asked for. GPU n's current stream is 100 + n."""
    options = []

    def pool(*arguments, **named):
        options.append((*arguments, *named.items()))
        return SimpleNamespace(call=None)

    monkeypatch.setattr(_space, "pool", pool)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=100 + device.index)
    )
    return options


def test_a_context_has_the_tensors_device_and_stream(opened):
    for device in ("cuda:1", "cuda:0"):
        _space.TensorSpace(torch.device(device))
    assert opened == [(f"cuda:{n}", ("cuda_stream", 100 + n), ("defer_table_checks", True)) for n in (1, 0)]


@pytest.mark.parametrize(("device", "memory"), [("cpu", "host"), ("cuda:0", "device")])
def test_rows_are_passed_in_place(device, memory, opened):
    points = torch.zeros(10, 8)[2:, 1:4]
    matrix = _space.TensorSpace(torch.device(device)).matrix(points, 8, 3, "float32")
    assert (matrix.data, matrix.stride, _structs.MEMORY[matrix.memory]) == (points.data_ptr(), 8, memory)


def test_tensors_of_another_device_are_refused(opened):
    with pytest.raises(
        ValueError, match=r"weights is on cpu, but the first tensor is on cuda:1.*\.to\(device\)"
    ):
        _space.TensorSpace(torch.device("cuda:1")).convert(torch.zeros(1), "weights", "float32")
    with pytest.raises(kpconv.UnsupportedError, match=r"not on mps.*\.cpu\(\)"):
        _space.TensorSpace(torch.device("mps"))


def test_shape_functions_keep_the_device():
    with FakeTensorMode():
        points, x = torch.empty(50, 3, device="cuda:1"), torch.empty(50, 4, device="cuda:1")
        y = kp.max_pool(x, kp.knn_search(points, points, 6))
    assert (y.device, y.shape) == (torch.device("cuda:1"), (50, 4))


def test_a_full_gpu_gets_pytorchs_spare_memory_once(opened, monkeypatch):
    events = []

    def compute(**_):
        events.append("try")
        raise kpconv.OutOfMemoryError("full")

    operator = _operator.Operator.__new__(_operator.Operator)
    operator.names, operator._compute = ["points"], compute
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("release"))
    with pytest.raises(MemoryError):
        operator._run(SimpleNamespace(device=torch.device("cuda:0")))
    assert events == ["try", "release", "try"]


def test_running_out_of_memory_is_also_pytorchs_error(monkeypatch):
    def compute(**_):
        raise kpconv.OutOfMemoryError("full")

    x, table = torch.ones(2, 1, requires_grad=True), torch.tensor([[0, 1]])
    y = kp.max_pool(x, table)
    for operator in (_layers._max_pool, _layers._max_pool._backward):
        monkeypatch.setattr(operator, "_compute", compute)
    for call in (lambda: kp.max_pool(x, table), y.sum().backward):
        with pytest.raises(torch.OutOfMemoryError, match="full") as raised:
            call()
        assert isinstance(raised.value, kpconv.OutOfMemoryError)


def test_empty_cache_closes_only_idle_sessions():
    pool = _space.host_runner()
    with pool.session() as busy:
        with pool.session() as idle:
            pass
        kp.empty_cache()
        assert busy.handle and not idle.handle
    kp.empty_cache()
    assert not busy.handle
    with pool.session() as fresh:
        assert fresh.handle
