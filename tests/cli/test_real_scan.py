"""The main job, on a survey that the model has not seen."""

import laspy
import numpy as np
import pytest
from built import kpconv, shared
from clouds import evaluate, labels_of


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    scan = shared("data/als/validation/ign_buildings.laz")
    labelled = tmp_path_factory.mktemp("scan") / "labelled.laz"
    kpconv("segment", scan, "-o", labelled, "--device", "cpu")
    return scan, labelled


def test_mean_iou(scans):
    truth, predicted = (np.array(laspy.read(path).classification) for path in scans)
    scored = np.isin(truth, [2, 3, 4, 5, 6])
    ious = []
    for codes in ([2], [3, 4, 5], [6]):
        wanted, got = np.isin(truth[scored], codes), np.isin(predicted[scored], codes)
        ious.append(np.sum(wanted & got) / np.sum(wanted | got))
    assert np.mean(ious) >= 0.84
    assert evaluate(*scans, "--classes", "2,3+4+5,6")["mean_iou"] == pytest.approx(np.mean(ious))


def test_the_fast_precision_keeps_the_labels(scans):
    kpconv("segment", scans[0], "-o", "fast.laz", "--device", "cpu", "--precision", "fast")
    assert np.mean(labels_of("fast.laz") == labels_of(scans[1])) >= 0.999


def test_only_the_classification_changes(scans):
    before, after = (laspy.read(path) for path in scans)
    assert set(np.unique(after.classification)) >= {1, 2, 3, 4, 5, 6}
    after.classification = before.classification
    assert after.points.array.tobytes() == before.points.array.tobytes()

    def described(las):
        header = las.header
        records = [
            (r.user_id, r.record_id, r.record_data_bytes()) for r in [*header.vlrs, *(las.evlrs or [])]
        ]
        numbers = [header.scales, header.offsets, header.mins, header.maxs, header.number_of_points_by_return]
        identity = [header.version, header.point_format.id, header.uuid, header.file_source_id]
        return records, [list(values) for values in numbers], identity, header.global_encoding.value

    assert described(after) == described(before)
