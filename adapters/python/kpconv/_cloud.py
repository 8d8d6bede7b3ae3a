"""Point clouds with their fields, and their files."""

from collections.abc import Iterable, Iterator, Mapping
from ctypes import c_double, pointer
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _structs as c
from ._context import Context, runner_of, sole_runner_of
from ._errors import InvalidArgumentError
from ._library import Handle, Unpicklable, check, decode, lib, result
from ._spaces import Indices, host, numpy_view
from ._values import PathLike, choice, doubles, int32s, path_of, real, real_array, strings, text, whole


class Units(NamedTuple):
    horizontal: float = 1  # Metres in one unit of x and y.
    vertical: float = 1  # Metres in one unit of z.
    degrees: bool = False  # x and y are longitude and latitude.


class Bounds(NamedTuple):
    min: NDArray[np.float64]
    max: NDArray[np.float64]


def read_options(
    units: Units | None, columns: Iterable[str], decimal_mark: str, class_field: str = ""
) -> c.ReadOptions:
    if units is not None and not isinstance(units, Units):
        raise TypeError(f"units must be kpconv.Units(horizontal, vertical), in metres, not {units!r}")
    return c.ReadOptions(
        units=None if units is None else pointer(c.Units(*units)),
        columns=strings(columns, "columns"),
        decimal_mark=text(decimal_mark, "decimal_mark"),
        class_field=text(class_field, "class_field"),
    )


class _Described(Unpicklable):
    """What a cloud and a reader both know."""

    def _info(self) -> Any:
        raise NotImplementedError

    @property
    def format(self) -> str:
        """The source's format, for people: "LAZ 1.4, point format 6"."""
        return decode(self._info().format)

    @property
    def crs(self) -> str:
        """The coordinate reference system: WKT, a code such as "EPSG:26915", or empty."""
        return decode(self._info().crs)

    @property
    def units(self) -> Units:
        units = self._info().units
        return Units(units.horizontal, units.vertical, bool(units.degrees))

    @property
    def field_names(self) -> list[str]:
        """The fields beside the coordinates. Calls take these names in any letter case."""
        return [decode(name) for name in self._info().fields.read()]

    def has_field(self, name: str) -> bool:
        return name.lower() in (own.lower() for own in self.field_names)


class Cloud(_Described):
    """A point cloud with everything else that its file held, so that writing it changes only what was set."""

    _instead_of_pickling = "pass its file's path, or its points and fields as arrays"

    def __init__(self, points: ArrayLike, fields: Mapping[str, ArrayLike] | None = None) -> None:
        """Copies `points`, `[N, 3]`, and a value for each point of each field."""
        self._handle = Handle(lib.kpconv_cloud_destroy)
        check(lib.kpconv_cloud_create(host().points(points, "points", "float64"), self._handle))
        for name, values in (fields or {}).items():
            self.set_field(name, values)

    @classmethod
    def _empty(cls) -> "Cloud":
        """For the library to fill."""
        cloud = cls.__new__(cls)
        cloud._handle = Handle(lib.kpconv_cloud_destroy)
        return cloud

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        units: Units | None = None,
        columns: Iterable[str] = (),
        decimal_mark: str = "",
        device: str | Context = "cpu",
    ) -> "Cloud":
        """Reads LAS, LAZ, PLY, PCD, text or KITTI.

        `units` replaces those of the coordinate reference system. For text, `columns` names each column, with
        "_" to skip one, and `decimal_mark` is "." or ",".
        """
        cloud = cls._empty()
        options = read_options(units, columns, decimal_mark)
        runner_of(device).call(lib.kpconv_cloud_read, path_of(path), options, cloud._handle)
        return cloud

    def _info(self) -> Any:
        info = result(c.CloudInfo)
        check(lib.kpconv_cloud_describe(self._handle, info))
        return info.contents

    def __len__(self) -> int:
        return int(self._info().points.rows)

    def __repr__(self) -> str:
        return f"<kpconv.Cloud of {len(self)} points with the fields {self.field_names}>"

    @property
    def points(self) -> NDArray[np.float64]:
        """`[N, 3]`, in the cloud's own units: a read-only view."""
        matrix = self._info().points
        return numpy_view(matrix, (matrix.rows, 3), self._handle, read_only=True)

    def _column(self, function: Any, *arguments: Any) -> NDArray[Any]:
        values = result(c.Matrix)
        check(function(self._handle, *arguments, values))
        return numpy_view(values.contents, (values.contents.rows,))

    def field(self, name: str) -> NDArray[np.float64]:
        """A copy of a field's values, after any scale and offset that the file gives it."""
        return self._column(lib.kpconv_cloud_field, text(name, "name"))

    def classification(self) -> Indices:
        """A copy of "classification", or else of "scalar_Classification" or "class". NaN gives -1."""
        return self._column(lib.kpconv_cloud_classification)

    def color_range(self) -> float:
        """The value of "red", "green" and "blue" that means full brightness."""
        value = c_double()
        check(lib.kpconv_cloud_color_range(self._handle, value))
        return value.value

    def set_field(
        self, name: str, values: ArrayLike, dtype: DTypeLike | None = None, description: str = ""
    ) -> None:
        """Replaces or adds a field. It is stored as uint8, uint16, int32, float32 or float64: by default as
        the values are, or else as float64."""
        array = real_array(values, name)
        own = array.dtype.name if array.dtype.name in c.FIELD_TYPE else "float64"
        stored = choice(own if dtype is None else np.dtype(dtype).name, "dtype", c.FIELD_TYPE)
        arguments = (text(name, "name"), doubles(array, name), stored, text(description, "description"))
        check(lib.kpconv_cloud_set_field(self._handle, *arguments))

    def set_classification(self, codes: ArrayLike) -> None:
        """In a cloud from LAS, a code of -1 keeps the point's class."""
        check(lib.kpconv_cloud_set_classification(self._handle, int32s(codes, "codes")))

    def subsample(self, cell: float, *, device: str | Context = "cpu") -> "Cloud":
        """One point for each occupied cell, with its fields. `cell` is in the cloud's own units."""
        cloud = self._empty()
        runner_of(device).call(lib.kpconv_cloud_subsample, self._handle, real(cell, "cell"), cloud._handle)
        return cloud

    def check_writable(self, path: PathLike, codes: ArrayLike | None = None) -> None:
        """Raises what `write` would raise for this path's format or folder once these codes are set."""
        check(lib.kpconv_cloud_check_writable(self._handle, path_of(path), int32s(codes, "codes")))

    def write(self, path: PathLike, *, device: str | Context = "cpu") -> None:
        """Writes in the format of the path's extension, whole or not at all."""
        runner_of(device).call(lib.kpconv_cloud_write, self._handle, path_of(path))


def handle_of(cloud: Cloud) -> Handle:
    if not isinstance(cloud, Cloud):
        raise TypeError(f"a kpconv.Cloud is needed, not {type(cloud).__name__}; Cloud(points) makes one")
    return cloud._handle


class CloudReader(_Described):
    """Reads a file in batches, so that memory does not grow with it. It takes what `Cloud.read` takes."""

    _instead_of_pickling = "pass the path, and open a reader where it is needed"

    def __init__(
        self,
        path: PathLike,
        *,
        units: Units | None = None,
        columns: Iterable[str] = (),
        decimal_mark: str = "",
        device: str | Context = "cpu",
    ) -> None:
        self._runner = sole_runner_of(device)
        self._handle = Handle(lib.kpconv_reader_destroy)
        options = read_options(units, columns, decimal_mark)
        self._runner.call(lib.kpconv_reader_create, path_of(path), options, self._handle)
        self._description = result(c.ReaderInfo)
        self._runner.call_on(lib.kpconv_reader_describe, self._handle, self._description)

    def _info(self) -> Any:
        return self._description.contents.header

    def __len__(self) -> int:
        """The points in the file."""
        return int(self._description.contents.points)

    def _bounds(self, measure: bool) -> Bounds | None:
        corners = result(c.Matrix)
        self._runner.call_on(lib.kpconv_reader_bounds, self._handle, measure, corners)
        return Bounds(*numpy_view(corners.contents, (2, 3))) if corners.contents.rows else None

    def stated_bounds(self) -> Bounds | None:
        """What the header claims, if it has bounds that could be true."""
        return self._bounds(False)

    def measure_bounds(self) -> Bounds | None:
        """The true bounds of the finite points, if there are any. Reads the whole file."""
        return self._bounds(True)

    def batches(self, points: int = 1 << 20) -> Iterator[Cloud]:
        """Starts from the first point. A batch is as many whole blocks of the file as fit in `points`, or
        one. Records wider than 256 bytes may make it smaller."""
        self._runner.call_on(lib.kpconv_reader_rewind, self._handle)
        while True:
            batch = Cloud._empty()
            self._runner.call_on(
                lib.kpconv_reader_next, self._handle, whole(points, "points", 1), batch._handle
            )
            if not batch._handle:
                return
            yield batch

    def __iter__(self) -> Iterator[Cloud]:
        return self.batches()


class CloudWriter(Unpicklable):
    """Writes a reader's batches. The file appears at `finish`, or when a `with` block ends without an
    error."""

    _instead_of_pickling = "pass the paths, and open a reader and a writer where they are needed"

    def __init__(self, source: CloudReader, path: PathLike) -> None:
        if not isinstance(source, CloudReader):
            raise TypeError(f"source must be a kpconv.CloudReader, not {type(source).__name__}")
        self._runner = source._runner
        self._handle = Handle(lib.kpconv_writer_destroy)
        self._runner.call_on(lib.kpconv_writer_create, source._handle, path_of(path), self._handle)

    def _call(self, function: Any, *arguments: Any) -> None:
        if not self._handle:
            raise InvalidArgumentError("this writer is closed")
        self._runner.call_on(function, self._handle, *arguments)

    def write(self, batch: Cloud) -> None:
        """Takes each of the source's batches once, in order, all with the same fields set."""
        self._call(lib.kpconv_writer_write, handle_of(batch))

    def finish(self) -> None:
        self._call(lib.kpconv_writer_finish)
        self._handle.close()

    def __enter__(self) -> "CloudWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None and self._handle:
                self.finish()
        finally:
            self._handle.close()
