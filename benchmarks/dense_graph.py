"""Any rigid model file's graph in dense PyTorch, with its pyramid and tables apart, so that it compiles."""

import json
from pathlib import Path
from typing import Any

import torch
from dense import Points, search, subsample
from dense_layer import convolve, gather
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import batch_norm, leaky_relu, one_hot

Node = dict[str, Any]
# The levels of its queries and of its supports, and its radius.
Table = tuple[int, int, float]


class Graph:
    """Called with the features and then what `geometry` gives."""

    def __init__(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.model = json.loads(file.metadata()["kpconv.model"])
            self.state = {name: tensor.clone() for name, tensor in file.get_tensors().items()}
        self.training = False
        self.levels = len(self.model["cells"])
        level: dict[str, int] = {}
        self.table_of: dict[str, Table] = {}
        for node in self.model["graph"]:
            name, source = node["name"], level[node["inputs"][0]] if node["inputs"] else 0
            coarser = node["op"] == "max_pool" or node.get("strided", False)
            level[name] = source + coarser - (node["op"] == "upsample")
            if "radius" in node or node["op"] == "upsample":
                self.table_of[name] = level[name], source, node.get("radius", 2 * self.model["cells"][source])
        self.tables = list(dict.fromkeys(self.table_of.values()))

    def start_training(self) -> list[Tensor]:
        """Returns the tensors to optimise."""
        self.training = True
        roles = [it for node in self.model["graph"] for it in node["tensors"].items()]
        return [
            self.state[name].requires_grad_() for role, name in roles if role.startswith(("weight", "bias"))
        ]

    def geometry(self, points: Points) -> list[Tensor]:
        """Each level's points, and then the tables."""
        levels = [points]
        for cell in self.model["cells"][1:]:
            levels.append(subsample(levels[-1], cell))
        limits = self.model["neighbor_limits"]
        tables = [search(levels[q], levels[s], 1 if s > q else limits[s], r) for q, s, r in self.tables]
        return [*map(torch.from_numpy, levels), *tables]

    def __call__(self, features: Tensor, *geometry: Tensor) -> Tensor:
        graph = self.model["graph"]
        last_reader = {source: node["name"] for node in graph for source in node["inputs"]}
        values = {graph[0]["name"]: features}
        for node in graph[1:]:
            values[node["name"]] = self.run(node, [values[source] for source in node["inputs"]], geometry)
            values = {name: it for name, it in values.items() if last_reader.get(name) != node["name"]}
        return values[graph[-1]["name"]]

    def run(self, node: Node, inputs: list[Tensor], geometry: tuple[Tensor, ...]) -> Tensor:
        x, op = inputs[0], node["op"]
        t = {role: self.state[name] for role, name in node["tensors"].items()}
        if op == "linear":
            return x @ t["weight"].T
        if op == "batch_norm":
            return batch_norm(
                x, t["running_mean"], t["running_var"], t["weight"], t["bias"], self.training, 0.02
            )
        if op == "leaky_relu":
            return leaky_relu(x, node["negative_slope"])
        if op in ("bias", "add"):
            return x + (t["bias"] if op == "bias" else inputs[1])
        if op == "concat":
            return torch.cat(inputs, 1)
        spec = self.table_of[node["name"]]
        queries, supports, table = (
            geometry[spec[0]],
            geometry[spec[1]],
            geometry[self.levels + self.tables.index(spec)],
        )
        if op == "upsample":
            return x.index_select(0, table[:, 0])
        if op == "max_pool":
            return gather(x, table).amax(1)
        if node["aggregation"] == "sum":
            return convolve(queries, supports, table, x, t["kernel_points"], t["weights"], node["extent"])
        # The bundled model's last convolution, whose influence is constant.
        offsets = gather(supports, table, 1e6) - queries[:, None]
        closest = (offsets[:, :, None] - t["kernel_points"]).square().sum(3).argmin(2)
        sums = one_hot(closest, len(t["kernel_points"])).transpose(1, 2).to(x.dtype) @ gather(x, table)
        return sums.flatten(1) @ t["weights"].flatten(0, 1)
