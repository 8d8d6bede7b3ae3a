"""Grid subsampling and radius search."""

import numpy as np
import open3d
from peers import Array, Work, Workload, close_rows, on_every_workload, require_agreement
from pykdtree.kdtree import KDTree
from report import Figures, Row


def open3d_subsampling(w: Workload) -> Work:
    arrays = w.arrays("clouds")
    # Open3D's grid begins half a cell below the lowest point. One extra point lays it on ours.
    raw, ours = arrays["raw"].astype(np.float64), arrays["cells"]
    anchor = (np.floor(raw.min(0) / w.cell) - 0.5) * w.cell
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.vstack([raw, anchor])))
    found = np.asarray(cloud.voxel_down_sample(w.cell).points, np.float32)
    distances, _ = KDTree(ours).query(found)
    require_agreement(f"Open3D's subsampling of the {w.name}", distances < 1e-3 * w.cell, 0.999)
    return lambda: cloud.voxel_down_sample(w.cell)


def open3d_search(w: Workload) -> Work:
    arrays = w.arrays("clouds")
    points, radius = arrays["whole"], 2.5 * w.cell
    tensor = open3d.core.Tensor.from_numpy(points)

    def search() -> Array:
        index = open3d.core.nns.NearestNeighborSearch(tensor)
        index.hybrid_index(radius)
        return np.asarray(index.hybrid_search(tensor, radius, w.limits[0])[0].numpy())

    def distances(table: Array) -> Array:
        return np.where(table < 0, radius, np.linalg.norm(points[table] - points[:, None], axis=2))

    # Ties may come in any order, so rows are compared by their distances.
    same = close_rows(distances(search()), distances(arrays["table"].astype(np.int64)))
    require_agreement(f"Open3D's search of the {w.name}", same, 1)
    return search


PEERS = on_every_workload({"subsample/open3d": open3d_subsampling, "search/open3d": open3d_search})


def rows(figures: Figures) -> list[Row]:
    subsample, search = figures.of("subsample", "Grid subsampling"), figures.of("search", "Radius search")
    return [
        subsample.faster("open3d", "Open3D", 6),
        search.faster("nanoflann", "nanoflann", 5),
        search.faster("open3d", "Open3D", 1),
        *(
            row
            for work in (subsample, search)
            for row in (work.threads(1.8), *work.ten_times(11), work.awkward(3))
        ),
    ]
