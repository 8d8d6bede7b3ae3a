"""The standard network beside compilers of its dense graph. They are given the pyramid and the tables."""

from collections.abc import Callable
from functools import partial

import dense_graph
import onnxruntime
import torch
from peers import Array, Work, Workload, close_rows, on_every_workload, require_agreement
from report import Figures, Row
from torch import Tensor

Runner = Callable[[], Array]


def with_torch_compile(graph: dense_graph.Graph, inputs: list[Tensor], _: Workload) -> Runner:
    # For these very shapes, which gives the quickest code.
    compiled = torch.compile(graph.__call__, fullgraph=True, dynamic=False)
    return lambda: compiled(*inputs).numpy()


def with_onnx_runtime(graph: dense_graph.Graph, inputs: list[Tensor], w: Workload) -> Runner:
    module, path = torch.nn.Module().eval(), w.setup.scratch / "network.onnx"
    module.forward = graph.__call__
    torch.onnx.export(module, tuple(inputs), path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = w.setup.threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feed = {it.name: tensor.numpy() for it, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def compiled_network(
    w: Workload, width: str, compiler: Callable[[dense_graph.Graph, list[Tensor], Workload], Runner]
) -> Work:
    arrays = w.arrays("networks")
    graph = dense_graph.Graph(w.setup.scratch / f"{w.name}_{width}.safetensors")
    run = compiler(graph, [torch.ones(len(arrays["crop"]), 1), *graph.geometry(arrays["crop"])], w)
    require_agreement(
        f"the compiled {width} network on the {w.name}", close_rows(run(), arrays[f"{width}_out"]), 0.99
    )
    return run


COMPILERS = {"compiled": (with_torch_compile, "torch.compile"), "onnx": (with_onnx_runtime, "ONNX Runtime")}
PEERS = on_every_workload(
    {
        f"{width}/{who}": partial(compiled_network, width=width, compiler=compiler)
        for width in ("narrow", "wide")
        for who, (compiler, _) in COMPILERS.items()
    }
)


def rows(figures: Figures) -> list[Row]:
    narrow, wide = figures.of("narrow", "Narrow network"), figures.of("wide", "Wide network")
    return [
        work.faster(who, name, 5)
        for work in (narrow, wide, wide.in_fast_precision())
        for who, (_, name) in COMPILERS.items()
    ]
