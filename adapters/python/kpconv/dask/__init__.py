"""Labels a survey on a Dask cluster whose workers share its storage."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"kpconv.dask needs Dask's distributed ({error}). Install it with: pip install distributed"
    ) from error

from ._job import segment_files

__all__ = ["segment_files"]
