"""Trained networks."""

import functools
import tempfile
from collections.abc import Iterable, Mapping
from ctypes import pointer
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs as c
from ._callbacks import Progress
from ._cloud import Cloud, handle_of
from ._context import Context, runner_of
from ._library import Handle, check, decode, lib, result
from ._model_info import Classes, Features, ModelInfo, class_list, feature_list, read_model_info
from ._origins import Origins
from ._spaces import Device, Floats, Indices, Space, host, space_of
from ._values import PathLike, doubles, int32s, int64s, path_of, strings, text, whole


class LayerInfo(NamedTuple):
    name: str
    level: int | None
    channels: int


class LayerOutput(NamedTuple):
    features: Floats  # [M, channels]
    # [M, 3]: those of the layer's level, in float64 for map coordinates. None after a global average.
    points: NDArray[np.floating[Any]] | None
    lengths: NDArray[np.int64]  # The rows of each cloud.


class ModelGradients(NamedTuple):
    loss: float  # Where labels were given.
    features: Floats  # [N, C]
    tensors: dict[str, Floats]  # For each weight and bias, as a matrix whose columns are its last axis.


def _layer_output(space: Space, layer: c.LayerOutput, origins: Origins | None) -> LayerOutput:
    lengths = np.array(layer.lengths.read(), np.int64)
    points = space.adopt_matrix(layer.points) if layer.points.cols else None
    if points is not None and origins is not None:
        points = points + origins.repeat(lengths, axis=0)
    return LayerOutput(space.adopt_matrix(layer.features), points, lengths)


def segment_options(
    tile_size: float | None,
    votes: int,
    vegetation_heights: tuple[float, float] | None,
    force: bool,
    relabel_all: bool = False,
) -> c.SegmentOptions:
    return c.SegmentOptions(
        tile_size=tile_size,
        votes=whole(votes, "votes", 1),
        vegetation_heights=doubles(vegetation_heights, "vegetation_heights"),
        force=bool(force),
        relabel_all=bool(relabel_all),
    )


def _unpickle(file: bytes) -> "Model":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        path.write_bytes(file)
        return Model.load(path)


class Model:
    """A trained network. It never changes, so threads may share one, and it can be pickled."""

    _handle: Handle

    def __init__(self) -> None:
        raise TypeError("a model comes from Model.load, Graph.model or train")

    @classmethod
    def _empty(cls) -> "Model":
        """For the library to fill."""
        model = cls.__new__(cls)
        model._handle = Handle(lib.kpconv_model_destroy)
        return model

    @classmethod
    def load(
        cls,
        path: PathLike | None = None,
        neighbor_limits: ArrayLike | None = None,
        *,
        classes: Classes | None = None,
        features: Features | None = None,
        cell: float | None = None,
        groups: int | None = None,
        conv_radius: float | None = None,
        config: PathLike | None = None,
    ) -> "Model":
        """Reads a model file, a training folder or a checkpoint. Without a path, it is the bundled airborne
        model.

        `neighbor_limits`, `classes` and `features` are what a training folder does not record, and replace a
        model file's own. `cell`, `groups` and `conv_radius` are for a checkpoint of GeoTransformer or
        Predator. `config` is the file with a checkpoint's settings, if that is not beside it.
        """
        given = {
            "neighbor_limits": int32s(neighbor_limits, "neighbor_limits"),
            "classes": class_list(classes),
            "features": feature_list(features),
            "cell": cell,
            "groups": groups,
            "conv_radius": conv_radius,
            "config": None if config is None else path_of(config),
        }
        options = c.ModelOptions(**given) if any(value is not None for value in given.values()) else None
        model = cls._empty()
        check(lib.kpconv_model_load(None if path is None else path_of(path), options, model._handle))
        return model

    def save(self, path: PathLike) -> None:
        """Writes a model file, whole or not at all."""
        check(lib.kpconv_model_save(self._handle, path_of(path)))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.safetensors")
            self.save(path)
            return _unpickle, (path.read_bytes(),)

    def __repr__(self) -> str:
        info = self.info
        return f"<kpconv.Model for {info.task}, with {info.weight_count} weights and a cell of {info.cell:g}>"

    @property
    def info(self) -> ModelInfo:
        info = result(c.ModelInfo)
        check(lib.kpconv_model_describe(self._handle, info))
        return read_model_info(info.contents)

    @functools.cached_property
    def _logits(self) -> tuple[bool, int]:
        """Whether a row is a cloud, and how many columns there are."""
        info = self.info
        return info.task == "classification", len(info.classes)

    @functools.cached_property
    def _cells(self) -> list[float]:
        cells = result(c.Doubles)
        check(lib.kpconv_model_cells(self._handle, cells))
        return list(cells.contents.read())

    def _batch(
        self, space: Space, points: Any, features: Any, lengths: c.Int64s | None
    ) -> tuple[tuple[c.Matrix, c.Matrix], Origins | None]:
        origins = space.origins(points, "points", lengths)
        if origins is not None:
            # Whole coarsest cells, so that the grids stay where they are.
            origins = np.round(origins / self._cells[-1]) * self._cells[-1]
        of_points = space.local_points(points, "points", origins, lengths, self._cells[0])
        return (of_points, space.features(features)), origins

    def layers(self) -> list[LayerInfo]:
        """Every layer, in the order of the graph. A level of None means a row for each cloud."""
        layers = result(c.Layers)
        check(lib.kpconv_model_layers(self._handle, layers))
        return [
            LayerInfo(decode(it.name), None if it.level < 0 else it.level, it.channels)
            for it in layers.contents.read()
        ]

    def calibrate(self, cloud: Cloud | ArrayLike, *, device: str | Context = "auto") -> "Model":
        """A copy whose neighbour limits hold 90% of the rows that this raw cloud gives."""
        given = cloud if isinstance(cloud, Cloud) else Cloud(cloud)
        model = self._empty()
        runner_of(device).call(lib.kpconv_model_calibrate, self._handle, handle_of(given), model._handle)
        return model

    def forward(
        self,
        points: ArrayLike,
        features: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        device: Device = "auto",
    ) -> Floats:
        """One pass over clouds that are already subsampled at `info.cell`, with a column for each of
        `info.features`.

        Returns logits `[N, classes]` in the order given, or `[B, classes]` from a classifier.
        """
        space, clouds = space_of(device), int64s(lengths, "lengths")
        batch, _ = self._batch(space, points, features, clouds)
        per_cloud, classes = self._logits
        rows = (1 if clouds is None else max(clouds.count, 1)) if per_cloud else batch[0].rows
        logits, out = space.output((rows, classes))
        space.call(lib.kpconv_model_forward, self._handle, *batch, clouds, out)
        return logits

    def compute(
        self,
        points: ArrayLike,
        features: ArrayLike,
        lengths: ArrayLike | None = None,
        names: Iterable[str] = (),
        *,
        device: Device = "auto",
    ) -> dict[str, LayerOutput]:
        """A pass like `forward` that returns the named layers: by default `info.outputs`, then the logits."""
        space, clouds = space_of(device), int64s(lengths, "lengths")
        batch, origins = self._batch(space, points, features, clouds)
        layers = result(c.LayerOutputs)
        space.call(lib.kpconv_model_compute, self._handle, *batch, clouds, strings(names, "names"), layers)
        return {decode(it.name): _layer_output(space, it, origins) for it in layers.contents.read()}

    def _label(
        self,
        points: Cloud | ArrayLike,
        wanted: str,
        options: c.SegmentOptions,
        progress: Progress | None,
        device: str | Context,
    ) -> NDArray[Any]:
        """`wanted` is "labels", or the member of the options that is filled and returned."""
        given: Any
        if isinstance(points, Cloud):
            function, given, count = lib.kpconv_model_segment, handle_of(points), len(points)
        else:
            given = host().points(points, "points", "float64")
            function, count = lib.kpconv_model_segment_points, given.rows
        values, labels = host().output((count,), "int32")
        if wanted != "labels":
            values, matrix = host().output((count,) if wanted == "heights" else (count, self._logits[1]))
            setattr(options, wanted, pointer(matrix))
        runner_of(device).call(function, self._handle, given, options, labels, progress=progress)
        return values

    def segment(
        self,
        points: Cloud | ArrayLike,
        *,
        tile_size: float | None = None,
        votes: int = 1,
        vegetation_heights: tuple[float, float] | None = None,
        force: bool = False,
        relabel_all: bool = False,
        progress: Progress | None = None,
        device: str | Context = "auto",
    ) -> Indices:
        """Labels a whole raw cloud: `[N, 3]` in metres, or a `Cloud`, which also brings its fields and units.

        Returns a class code for each point, or -1 where a coordinate is not finite. `votes` averages passes
        that are turned about z. `progress(done, total)` is told the points labelled so far, and stops the
        work by raising.

        A cloud's point keeps any class above 1 that the model cannot give, unless `relabel_all`.

        For an airborne model, low and medium vegetation end at `vegetation_heights`, by default 0.5 and 1.5
        m, and `force` labels a cloud that does not look like an airborne survey.
        """
        return self._label(
            points,
            "labels",
            segment_options(tile_size, votes, vegetation_heights, force, relabel_all),
            progress,
            device,
        )

    def probabilities(
        self,
        points: Cloud | ArrayLike,
        *,
        tile_size: float | None = None,
        votes: int = 1,
        vegetation_heights: tuple[float, float] | None = None,
        force: bool = False,
        progress: Progress | None = None,
        device: str | Context = "auto",
    ) -> Floats:
        """As `segment`, but returns `[N, classes]` in the order of `info.classes`, with zeros in place of
        -1."""
        return self._label(
            points,
            "probabilities",
            segment_options(tile_size, votes, vegetation_heights, force),
            progress,
            device,
        )

    def heights(
        self,
        points: Cloud | ArrayLike,
        *,
        tile_size: float | None = None,
        votes: int = 1,
        force: bool = False,
        progress: Progress | None = None,
        device: str | Context = "auto",
    ) -> Floats:
        """As `segment`, but returns each point's height in metres above what it labels ground (2), with NaN
        in place of -1."""
        return self._label(
            points, "heights", segment_options(tile_size, votes, None, force), progress, device
        )

    def _gradients(
        self, space: Space, function: Any, given: tuple[Any, ...], lengths: Any, batch_statistics: bool
    ) -> ModelGradients:
        options = c.GradientOptions(
            lengths=int64s(lengths, "lengths"), running_statistics=not batch_statistics
        )
        points, features, target = given
        batch, _ = self._batch(space, points, features, options.lengths)
        made = result(c.ModelGradients)
        space.call(function, self._handle, *batch, target, options, made)
        found = made.contents
        tensors = {decode(it.name): space.adopt_matrix(it.matrix) for it in found.tensors.read()}
        return ModelGradients(found.loss, space.adopt_matrix(found.features), tensors)

    def loss_gradients(
        self,
        points: ArrayLike,
        features: ArrayLike,
        labels: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        batch_statistics: bool = True,
        device: Device = "auto",
    ) -> ModelGradients:
        """The gradients of the mean cross-entropy plus the deformable layers' regularisers.

        `labels` holds the index of each row's right logit, or -1 to leave the row out.
        """
        space = space_of(device)
        given = (points, features, space.column(labels, "labels"))
        return self._gradients(space, lib.kpconv_model_loss_gradients, given, lengths, batch_statistics)

    def layer_gradients(
        self,
        points: ArrayLike,
        features: ArrayLike,
        of_layers: Mapping[str, ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        batch_statistics: bool = True,
        device: Device = "auto",
    ) -> ModelGradients:
        """The gradients of any loss, given its gradient for some layers, in the shapes that `compute`
        gives."""
        space = space_of(device)
        matrices = {
            name: space.features(value, f"the gradient of {name}") for name, value in of_layers.items()
        }
        named = c.NamedMatrices.of(
            [c.NamedMatrix(text(name, "a layer's name"), it) for name, it in matrices.items()]
        )
        given = (points, features, named)
        return self._gradients(space, lib.kpconv_model_layer_gradients, given, lengths, batch_statistics)
