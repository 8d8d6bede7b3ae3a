"""Models and graphs."""

import pickle

import kpconv
import laspy
import numpy as np
import pytest
from built import golden_file
from built import kpconv as program
from comparing import assert_close, golden, normal

POINTS = kpconv.grid_subsample(normal(400, 3), 0.25).points
X = normal(len(POINTS), 4)
KERNEL = kpconv.make_kernel_points(5, 0.6)


@pytest.fixture(scope="module")
def model():
    return kpconv.Model.load()


def worked_network(name, **options):
    given, _ = golden(f"networks/{name}/forward")
    model = kpconv.Model.load(golden_file(f"networks/{name}"), given["neighbor_limits"], **options)
    return model, (given["points"], given["features"]), given


@pytest.mark.parametrize("name", ["rigid", "classifier", "kpconvx"])
def test_a_worked_network(name):
    model, batch, given = worked_network(name)
    assert_close(model.forward(*batch, given["lengths"]), given["out_logits"])
    assert model.info.neighbor_limits == given["neighbor_limits"].tolist()
    assert (
        (model.layers()[-1].level is None) == (model.info.task == "classification") == (name == "classifier")
    )


def test_a_backbone_gives_its_layers():
    given, options = golden("networks/geotransformer_backbone/forward")
    path = golden_file("networks/geotransformer_backbone/snapshot.pth.tar")
    model = kpconv.Model.load(
        path, given["neighbor_limits"], cell=float(options["cell"]), groups=int(options["groups"])
    )
    layers = model.compute(given["points"], given["features"], given["lengths"])
    assert list(layers) == model.info.outputs
    coarsest = min(layers.values(), key=lambda layer: len(layer.points))
    assert_close(np.sort(coarsest.features, axis=0), np.sort(given["out_features_3"], axis=0))
    assert coarsest.lengths.sum() == len(coarsest.points)
    with pytest.raises(kpconv.ModelMismatchError):
        model.forward(given["points"], given["features"], given["lengths"])


def test_the_gradients_of_a_worked_network():
    model, batch, given = worked_network("rigid")
    expected, _ = golden("networks/rigid/backward")
    found = model.loss_gradients(*batch, expected["labels"], given["lengths"])
    assert found.loss == pytest.approx(expected["out_loss"].item(), rel=1e-4)
    name = "encoder_blocks.0.KPConv.weights"
    assert_close(found.tensors[name], expected[f"grad.{name}"].reshape(-1, 8), 1e-3)

    logits = model.forward(*batch, given["lengths"])
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    of_logits = {model.layers()[-1].name: (chances - np.eye(13)[0]) / len(logits)}
    by_layer = model.layer_gradients(*batch, of_logits, given["lengths"], batch_statistics=False)
    by_loss = model.loss_gradients(*batch, np.zeros(len(logits)), given["lengths"], batch_statistics=False)
    assert_close(by_layer.features, by_loss.features, 1e-3)


def test_options_replace_what_a_model_has_and_survive_saving():
    features = ["1", "red", "green", "blue", kpconv.InputFeature("z", 0.5, 1)]
    model, batch, _ = worked_network(
        "rigid", classes={10 + i: f"class {i}" for i in range(13)}, features=features
    )
    assert (model.info.classes[2], model.info.features[4]) == ((12, "class 2"), ("z", 0.5, 1))
    model.save("model.safetensors")
    for copy in (kpconv.Model.load("model.safetensors"), pickle.loads(pickle.dumps(model))):
        assert copy.info == model.info
        assert np.array_equal(copy.forward(*batch), model.forward(*batch))
    with pytest.raises(kpconv.ModelMismatchError, match="red"), pytest.warns(match="absolute height"):
        model.segment(batch[0])
    with pytest.raises(ValueError, match="bundled model takes no options"):
        kpconv.Model.load(neighbor_limits=[9] * 5)


def test_unknown_limits_give_a_warning_at_the_callers_line_until_calibrated():
    _, batch, _ = worked_network("rigid")
    model = kpconv.Model.load(golden_file("networks/rigid"))
    with pytest.warns(kpconv.KPConvWarning, match="limits") as caught:
        model.forward(*batch)
    assert caught[0].filename == __file__
    assert len(model.calibrate(batch[0]).info.neighbor_limits) == model.info.levels


def test_segmenting_gives_the_labels_of_the_program(model, hamlet):
    program("segment", hamlet, "-o", "out.las", "--device", "cpu")
    expected, cloud, seen = laspy.read("out.las").classification, kpconv.Cloud.read(hamlet), []
    assert np.array_equal(
        model.segment(cloud, device="cpu", progress=lambda *counts: seen.append(counts)), expected
    )
    assert (seen[0], seen[-1]) == ((0, len(cloud)), (len(cloud), len(cloud)))
    scan = np.column_stack([cloud.points, cloud.classification()])
    assert np.array_equal(model.segment(scan[:, :3], device="cpu"), expected)


def test_heights_and_the_options_of_an_airborne_model(model, hamlet):
    program("segment", hamlet, "-o", "out.las", "--device", "cpu", "--height", "--vegetation-heights", "3,6")
    expected, cloud = laspy.read("out.las"), kpconv.Cloud.read(hamlet)
    assert np.array_equal(model.heights(cloud, device="cpu"), expected.HeightAboveGround)
    moved = model.segment(cloud, vegetation_heights=(3, 6), device="cpu")
    assert np.array_equal(moved, expected.classification)
    assert not np.array_equal(moved, model.segment(cloud, device="cpu"))
    kpconv.segment_files([hamlet], "job.las", model, height=True, vegetation_heights=(3, 6), device="cpu")
    assert laspy.read("job.las").points == expected.points

    y_up = cloud.points[:, [0, 2, 1]]
    with pytest.raises(kpconv.ModelMismatchError, match="Y seems to point up"):
        model.segment(y_up)
    assert len(model.segment(y_up, force=True, device="cpu")) == len(cloud)


def test_probabilities_agree_with_the_labels_and_change_with_votes(model):
    points = np.vstack([8 * POINTS, [np.nan] * 3])
    chances = model.probabilities(points, votes=3)
    assert_close(chances.sum(axis=1), np.append(np.ones(len(POINTS)), 0))
    codes = np.array([entry.code for entry in model.info.classes])
    assert model.segment(points, votes=3).tolist() == [*codes[chances[:-1].argmax(axis=1)], -1]
    assert not np.array_equal(chances, model.probabilities(points))


def test_an_exception_in_a_callback_stops_the_work(model):
    seen = []

    def progress(done, total):
        seen.append(done)
        if done > 0:
            raise KeyError("enough")

    points = np.outer(np.arange(10), [100, 0, 0])
    with pytest.raises(KeyError, match="enough"):
        model.segment(points, tile_size=50, progress=progress)
    assert seen == [0, 1]
    assert len(model.segment(points)) == 10


def test_a_graph_computes_what_the_operators_do():
    table, scale, shift = kpconv.radius_search(POINTS, POINTS, 0.6, 12), normal(4), normal(4, seed=1)
    geometry, reach = (POINTS, POINTS, table), {"radius": 0.6, "extent": 0.3}
    cells = kpconv.grid_subsample(POINTS, 0.5)
    graph = kpconv.Graph([0.25, 0.5], neighbor_limits=[12, 12], features=["1", "a", "b", "c"])
    x, full, thin = graph.input, normal(5, 4, 4), normal(5, 4)
    moves, gates = 0.1 * normal(4, 15), normal(4, 10)
    pooled = graph.cell_pool(x, name="pooled")
    coarse = kpconv.pool_cells(X, cells.inverse, len(cells.points))
    nearest_coarse = kpconv.knn_search(POINTS, cells.points, 1)
    expected = {
        pooled: coarse,
        graph.convolve(
            x, KERNEL, full, **reach, influence="gaussian", aggregation="closest", count_normalized=True
        ): (kpconv.convolve(*geometry, X, KERNEL, full, 0.3, "gaussian", "closest", count_normalized=True)),
        graph.convolve(x, KERNEL, full, np.inf, 0.3, strided=True): (
            kpconv.convolve(
                cells.points, POINTS, kpconv.knn_search(cells.points, POINTS, 12), X, KERNEL, full, 0.3
            )
        ),
        graph.convolve_deformable(x, graph.linear(x, moves), KERNEL, full, **reach): (
            kpconv.convolve_deformable(*geometry, X, KERNEL, full, X @ moves, 0.3)
        ),
        graph.convolve_depthwise(x, KERNEL, thin, **reach, attention=graph.linear(x, gates)): (
            kpconv.convolve_depthwise(*geometry, X, KERNEL, thin, 0.3, attention=X @ gates)
        ),
        graph.batch_norm(x, X[0], X[1] ** 2, scale, shift, 0.1): kpconv.batch_norm(
            X, X[0], X[1] ** 2, scale, shift, 0.1
        ),
        graph.group_norm(x, 2, scale, shift, 0.1): kpconv.group_norm(X, 2, scale, shift, 0.1),
        graph.add(x, graph.leaky_relu(x, 0.5)): X + np.maximum(X, X / 2),
        graph.concat(x, graph.bias(x, shift)): np.hstack([X, X + shift]),
        graph.max_pool(x, 0.6, "ignored"): kpconv.max_pool(
            X, kpconv.radius_search(cells.points, POINTS, 0.6, 12), "ignored"
        ),
        graph.nearest_upsample(pooled): coarse[nearest_coarse[:, 0]],
        graph.cell_upsample(pooled): coarse[cells.inverse],
        graph.global_average(x, name="mean"): X.mean(axis=0, keepdims=True),
    }
    layers = graph.model(expected).compute(POINTS, X)
    assert list(layers) == list(expected)
    for name, values in expected.items():
        assert_close(layers[name].features, values)
    assert np.array_equal(layers["pooled"].points, cells.points)
    assert layers["mean"].points is None


def test_a_graph_names_what_is_wrong():
    graph = kpconv.Graph([1], "segmentation", classes=[2, 6], input_radius=5)
    with pytest.raises(ValueError, match="'absent', which is not a layer"):
        graph.leaky_relu("absent")
    with pytest.raises(ValueError, match=r"weights must have the shape \[5, Cin, Cout\]"):
        graph.convolve(graph.input, KERNEL, normal(1, 5, 2), 1, 1)
    graph.linear(graph.input, [[1, 2]])
    assert [entry.code for entry in graph.model().info.classes] == [2, 6]


@pytest.mark.filterwarnings("error")
def test_a_pass_moves_each_cloud_by_whole_coarsest_cells():
    graph = kpconv.Graph(
        cells=[0.25, 0.75],
        neighbor_limits=[16, 16],
        features=["1", "x", "y", "z"],
        classes=[0, 1],
        task="segmentation",
        input_radius=3,
    )
    x = graph.convolve(graph.input, KERNEL, normal(5, 4, 2), radius=0.6, extent=0.3)
    logits = graph.cell_upsample(graph.cell_pool(x, name="coarse"))
    model, lengths = graph.model(), [len(POINTS)] * 2
    shifts = 0.75 * np.array([[600_001, 1_000_001, 0], [600_002, 7_000_003, 0]])
    near, x = np.tile(POINTS, (2, 1)), np.tile(X, (2, 1))
    far = near + shifts.repeat(lengths, axis=0)
    for call in (
        lambda points: model.forward(points, x, lengths),
        lambda points: model.loss_gradients(points, x, np.zeros(len(x)), lengths).features,
        lambda points: model.layer_gradients(points, x, {logits: x[:, :2]}, lengths).features,
    ):
        assert_close(call(far), call(near))
    found, expected = (model.compute(points, x, lengths, ["coarse"])["coarse"] for points in (far, near))
    assert_close(found.points - shifts.repeat(found.lengths, axis=0), expected.points)
    with pytest.warns(kpconv.KPConvWarning, match="float32 moves them"):
        model.forward(far, x)
