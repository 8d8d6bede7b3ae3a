"""The types of kpconv.h: `kpconv_some_name` is `SomeName` here. A test compares the two."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

from ._errors import InvalidArgumentError

# Each enumeration's names, in the order of their numbers.
TYPE = ("float32", "float64", "int32", "int64")
MEMORY = ("host", "device")
PRECISION = ("standard", "fast")
INFLUENCE = ("linear", "gaussian", "constant")
AGGREGATION = ("sum", "closest")
FIXED_POINTS = ("center", "none", "verticals")
PADDING = ("zero", "ignored")
POOLING = ("max", "mean")
FIELD_TYPE = ("uint8", "uint16", "int32", "float32", "float64")
TASK = ("features", "segmentation", "classification")
JOINING = ("adjacent", "all", "none")
ARCHITECTURE = ("rigid", "deformable", "kpconvd", "kpconvx", "terrain", "airborne")


def members(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class Options(Structure):
    """A struct that starts with its size. Members given as None keep their value."""

    def __init__(self, **values: Any) -> None:
        self.size = sizeof(self)
        self.update(**values)

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            if value is None:
                continue
            try:
                setattr(self, name, value)
            except TypeError:
                raise TypeError(f"{name} cannot be {value!r}") from None
            # ctypes drops the bits that do not fit.
            if isinstance(value, int) and getattr(self, name) != value:
                raise InvalidArgumentError(f"{name} cannot be {value}: it is out of range")


class List(Structure):
    """A pointer and a count."""

    @classmethod
    def of(cls, items: list[Any]) -> Any:
        pointer_type: Any = cls._fields_[0][1]
        return cls((pointer_type._type_ * len(items))(*items), len(items))

    def read(self) -> list[Any]:
        """Items that are structs keep this list, and so the result that holds it, alive."""
        items = self.items
        return [items[index] for index in range(self.count)]


def list_of(item: Any) -> list[tuple[str, Any]]:
    return members(items=POINTER(item), count=c_int64)


class Matrix(Structure):
    _fields_ = members(
        data=c_void_p, rows=c_int64, cols=c_int64, stride=c_int64, type=c_int32, memory=c_int32
    )
    __slots__ = ("owner", "shape")
    owner: Any  # Keeps `data` alive.
    shape: tuple[int, ...]  # Of the array that it views.


MatrixPointer = POINTER(Matrix)


class Int32s(List):
    _fields_ = list_of(c_int32)


class Int64s(List):
    _fields_ = list_of(c_int64)


class Doubles(List):
    _fields_ = list_of(c_double)


class Strings(List):
    _fields_ = list_of(c_char_p)


class Device(Structure):
    _fields_ = members(
        id=c_char_p, name=c_char_p, problem=c_char_p, advice=c_char_p, gpu=c_int32, usable=c_int32
    )


class Devices(List):
    _fields_ = list_of(Device)


OnWarning = CFUNCTYPE(None, c_void_p, c_char_p)
OnProgress = CFUNCTYPE(None, c_void_p, c_int64, c_int64)
ShouldStop = CFUNCTYPE(c_int32, c_void_p)
Work = CFUNCTYPE(None, c_void_p)
OpenMpParallel = CFUNCTYPE(None, Work, c_void_p, c_uint32, c_uint32)


class ContextOptions(Options):
    _fields_ = members(
        size=c_size_t,
        device=c_char_p,
        threads=c_int32,
        precision=c_int32,
        cuda_stream=POINTER(c_void_p),
        user=c_void_p,
        on_warning=OnWarning,
        on_progress=OnProgress,
        should_stop=ShouldStop,
        openmp_parallel=OpenMpParallel,
    )


class ContextInfo(Structure):
    _fields_ = members(device=Device, reason=c_char_p, labelling_devices=Devices, threads=c_int64)


class Check(Structure):
    _fields_ = members(name=c_char_p, detail=c_char_p, passed=c_int64)


class Checks(List):
    _fields_ = list_of(Check)


class SubsampleOptions(Options):
    _fields_ = members(size=c_size_t, lengths=Int64s, features=MatrixPointer, labels=MatrixPointer)


class Subsampled(Structure):
    _fields_ = members(points=Matrix, lengths=Int64s, features=Matrix, labels=Matrix, inverse=Matrix)


class SearchOptions(Options):
    _fields_ = members(size=c_size_t, query_lengths=Int64s, support_lengths=Int64s, unsorted=c_int64)


class RaggedNeighbors(Structure):
    _fields_ = members(offsets=Matrix, indices=Matrix)


class FarthestPointOptions(Options):
    _fields_ = members(size=c_size_t, lengths=Int64s, starts=Int64s)


class ConvolveOptions(Options):
    _fields_ = members(
        size=c_size_t, influence=c_int32, aggregation=c_int32, count_normalized=c_int64, bias=MatrixPointer
    )


class Gradients(Options):
    _fields_ = members(
        size=c_size_t,
        features=MatrixPointer,
        weights=MatrixPointer,
        bias=MatrixPointer,
        offsets=MatrixPointer,
        attention=MatrixPointer,
    )


class DepthwiseOptions(Options):
    _fields_ = members(size=c_size_t, influence=c_int32, attention=MatrixPointer, bias=MatrixPointer)


class KernelPointOptions(Options):
    _fields_ = members(size=c_size_t, seed=c_uint64, noise=POINTER(c_double), unturned=c_int32, fixed=c_int32)


class NormOptions(Options):
    _fields_ = members(size=c_size_t, weights=MatrixPointer, bias=MatrixPointer, epsilon=POINTER(c_double))


class Units(Structure):
    _fields_ = members(horizontal=c_double, vertical=c_double, degrees=c_int64)


class ReadOptions(Options):
    _fields_ = members(
        size=c_size_t, units=POINTER(Units), columns=Strings, decimal_mark=c_char_p, class_field=c_char_p
    )


class CloudInfo(Structure):
    _fields_ = members(points=Matrix, format=c_char_p, crs=c_char_p, units=Units, fields=Strings)


class ReaderInfo(Structure):
    _fields_ = members(points=c_int64, header=CloudInfo)


class Feature(Structure):
    _fields_ = members(name=c_char_p, scale=c_double, offset=c_double)


class Features(List):
    _fields_ = list_of(Feature)


class Class(Structure):
    _fields_ = members(code=c_int32, name=c_char_p)


class Classes(List):
    _fields_ = list_of(Class)


class ModelOptions(Options):
    _fields_ = members(
        size=c_size_t,
        neighbor_limits=Int32s,
        classes=Classes,
        features=Features,
        cell=c_double,
        groups=c_int32,
        conv_radius=c_double,
    )


class ModelInfo(Structure):
    _fields_ = members(
        task=c_int32,
        levels=c_int32,
        cell=c_double,
        input_radius=c_double,
        neighbor_limits=Int32s,
        features=Features,
        classes=Classes,
        weight_count=c_int64,
        outputs=Strings,
    )


class Layer(Structure):
    _fields_ = members(name=c_char_p, level=c_int32, channels=c_int64)


class Layers(List):
    _fields_ = list_of(Layer)


class LayerOutput(Structure):
    _fields_ = members(name=c_char_p, features=Matrix, points=Matrix, lengths=Int64s)


class LayerOutputs(List):
    _fields_ = list_of(LayerOutput)


class SegmentOptions(Options):
    _fields_ = members(
        size=c_size_t,
        tile_size=c_double,
        votes=c_int32,
        probabilities=MatrixPointer,
        heights=MatrixPointer,
        vegetation_heights=Doubles,
        force=c_int64,
        relabel_all=c_int64,
    )


class NamedMatrix(Structure):
    _fields_ = members(name=c_char_p, matrix=Matrix)


class NamedMatrices(List):
    _fields_ = list_of(NamedMatrix)


class GradientOptions(Options):
    _fields_ = members(size=c_size_t, lengths=Int64s, running_statistics=c_int64)


class ModelGradients(Structure):
    _fields_ = members(loss=c_double, features=Matrix, tensors=NamedMatrices)


class GraphOptions(Options):
    _fields_ = members(
        size=c_size_t,
        task=c_int32,
        cells=Doubles,
        neighbor_limits=Int32s,
        features=Features,
        classes=Classes,
        input_radius=c_double,
    )


class GraphConvolution(Options):
    _fields_ = members(
        size=c_size_t,
        radius=c_double,
        extent=c_double,
        influence=c_int32,
        aggregation=c_int32,
        strided=c_int32,
        count_normalized=c_int32,
        repulse_extent=POINTER(c_double),
        fitting_power=POINTER(c_double),
    )


class ClassGroup(Structure):
    _fields_ = members(codes=Int32s, name=c_char_p)


class ClassGroups(List):
    _fields_ = list_of(ClassGroup)


class ClassScore(Structure):
    _fields_ = members(
        group=ClassGroup,
        truth=c_int64,
        predicted=c_int64,
        correct=c_int64,
        predicted_as=Int64s,
        iou=c_double,
        precision=c_double,
        recall=c_double,
    )


class ClassScores(List):
    _fields_ = list_of(ClassScore)


class Scores(Structure):
    _fields_ = members(classes=ClassScores, scored_points=c_int64, mean_iou=c_double)


class SurveyFile(Structure):
    _fields_ = members(input=c_char_p, output=c_char_p)


class SurveyFiles(List):
    _fields_ = list_of(SurveyFile)


class Survey(Structure):
    _fields_ = members(files=SurveyFiles, records=c_char_p)


class FileReport(Structure):
    _fields_ = members(
        file=SurveyFile,
        status=c_int32,
        up_to_date=c_int32,
        error=c_char_p,
        points=c_int64,
        codes=Int32s,
        labelled=Int64s,
        kept=c_int64,
        unlabelled=c_int64,
    )


class FileReports(List):
    _fields_ = list_of(FileReport)


OnFile = CFUNCTYPE(None, c_void_p, POINTER(FileReport))


class SurveyOptions(Options):
    _fields_ = members(
        size=c_size_t,
        segment=POINTER(SegmentOptions),
        reading=POINTER(ReadOptions),
        skip=POINTER(Int32s),
        keep=Int32s,
        only=Int32s,
        recode_from=Int32s,
        recode_to=Int32s,
        joining=c_int32,
        label_withheld=c_int32,
        confidence=c_int32,
        probabilities=c_int32,
        restart=c_int32,
        part=c_int32,
        parts=c_int32,
        on_file=OnFile,
        height=c_int64,
        overwrite=c_int64,
    )


class LabelledFile(Structure):
    _fields_ = members(path=c_char_p, recode_from=Int32s, recode_to=Int32s, reading=POINTER(ReadOptions))


class LabelledFiles(List):
    _fields_ = list_of(LabelledFile)


class LabelSet(Structure):
    _fields_ = members(file=c_int32, code=c_int32, one_of=Int32s)


class LabelSets(List):
    _fields_ = list_of(LabelSet)


class TrainingPlan(Structure):
    _fields_ = members(
        model=POINTER(ModelInfo),
        classes=ClassGroups,
        class_points=Int64s,
        ignored_points=c_int64,
        held_out=c_double,
        samples_per_step=c_int64,
        first_step=c_int64,
    )


class TrainingProgress(Structure):
    _fields_ = members(
        step=c_int64,
        done=c_double,
        loss=c_double,
        points_per_second=c_double,
        seconds_left=c_double,
        validation=POINTER(Scores),
        best=c_int64,
    )


OnStart = CFUNCTYPE(None, c_void_p, POINTER(TrainingPlan))
OnStep = CFUNCTYPE(None, c_void_p, POINTER(TrainingProgress))


class TrainingOptions(Options):
    _fields_ = members(
        size=c_size_t,
        classes=ClassGroups,
        ignored_codes=Int32s,
        features=Features,
        cell=c_double,
        input_radius=c_double,
        neighbor_limits=Int32s,
        architecture=c_int32,
        width=c_int32,
        depth=c_int32,
        levels=c_int32,
        most_channels=c_int32,
        restart=c_int32,
        from_model=c_void_p,
        validation=LabelledFiles,
        hold_out=c_double,
        minutes=c_double,
        steps=c_int64,
        points_per_step=c_int64,
        learning_rate=c_double,
        weight_decay=c_double,
        balance=c_double,
        weighted_codes=Int32s,
        code_weights=Doubles,
        seed=c_uint64,
        checkpoint_seconds=c_double,
        scale=c_double,
        stretch=c_double,
        noise=c_double,
        thinning=c_double,
        tilt=c_double,
        warp=c_double,
        halls=c_double,
        houses=c_double,
        on_start=OnStart,
        on_step=OnStep,
        outliers=c_double,
        scenes=c_double,
        label_sets=LabelSets,
        overwrite=c_int64,
    )


class TrainingResult(Structure):
    _fields_ = members(
        best_step=c_int64, steps=c_int64, validation=POINTER(Scores), log=c_char_p, curves=c_char_p
    )
