"""kpconv.tensorflow, eagerly and in graphs."""

import kpconv
import kpconv.tensorflow as kp
import numpy as np
import pytest
import tensorflow as tf
from from_sources import run_snippets
from golden import DEFORMABLE, RIGID, assert_close, assert_equal, load, on_x, padded_with_minus_one
from search_cases import NEAREST, RADIUS

keras = tf.keras

# A running graph turns a ValueError into the second.
WHEN_RUN = (kpconv.InvalidArgumentError, tf.errors.InvalidArgumentError)


def of_any_size(function):
    """A graph that knows only the rank of each argument."""

    def run(*arguments):
        specs = tf.nest.map_structure(lambda a: tf.TensorSpec(np.ndim(a) * [None], a.dtype), arguments)
        return tf.function(function, input_signature=specs)(*arguments)

    return run


@pytest.fixture(
    params=[lambda function: function, tf.function, of_any_size], ids=["eager", "graph", "any size"]
)
def mode(request):
    return request.param


@pytest.mark.parametrize("name", RIGID)
def test_rigid_worked_examples(name, mode):
    t, meta = load(f"ops/{name}", tf.constant)
    options = {key: meta[key] for key in ("influence", "aggregation")} | {
        "count_normalized": "count_normalized" in meta
    }

    def run(t):
        learned = {key: t[key] for key in ("features", "weights", "bias") if key in t}
        with tf.GradientTape() as tape:
            tape.watch(t)
            y = kp.convolve(
                t["queries"],
                t["supports"],
                t["neighbors"],
                kernel_points=t["kernel_points"],
                extent=float(meta["extent"]),
                **learned,
                **options,
            )
        return y, tape.gradient(y, learned, t["grad_output"])

    y, gradients = mode(run)(t)
    assert_close(y, t["out"])
    for key, gradient in gradients.items():
        assert_close(gradient, t[f"out_grad_{key}"])


@pytest.mark.parametrize("name", DEFORMABLE)
def test_deformable_worked_examples(name, mode):
    t, meta = load(f"ops/{name}", tf.constant)
    options = (float(meta["extent"]), meta["influence"])

    def run(t):
        geometry, x = (t["queries"], t["supports"], t["neighbors"]), t["features"]
        moving = {key: t[key] for key in ("offset_weights", "offset_bias")}
        learned = moving | {"features": x, "weights": t["weights"]}
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(learned)
            offsets = kp.convolve(
                *geometry, x, t["offset_kernel_points"], t["offset_weights"], *options, bias=t["offset_bias"]
            )
            y = kp.convolve_deformable(*geometry, x, t["kernel_points"], t["weights"], offsets, *options)
            loss = kp.deformation_loss(*geometry, t["kernel_points"], offsets, options[0])
        return {
            "out": y,
            "out_regularizer": loss[None],
            **{f"out_grad_{key}": g for key, g in tape.gradient(y, learned, t["grad_output"]).items()},
            **{
                f"out_regularizer_grad_{key}": g / 3
                for key, g in tape.gradient(loss, moving, tf.constant(3.0)).items()
            },
        }

    for key, found in mode(run)(t).items():
        assert_close(found, t[key])


def test_subsampling_worked_example(mode):
    t, meta = load("ops/grid_subsample", tf.constant)

    def run(t):
        with tf.GradientTape() as tape:
            tape.watch(t["features"])
            sub = kp.grid_subsample(
                t["points"], float(meta["cell"]), t["lengths"], t["features"], t["labels"]
            )
        return sub, tape.gradient(sub.features, t["features"])

    sub, gradient = mode(run)(t)
    assert_close(sub.points, t["out_points"])
    assert_close(sub.features, t["out_features"])
    assert_equal(sub.lengths, t["out_lengths"])
    assert_equal(sub.labels, t["out_labels"])
    assert_close(gradient[:, 0], 1 / np.bincount(sub.inverse)[sub.inverse])


def test_search_worked_example(mode):
    t, meta = load("ops/radius_search", tf.constant)

    def run(t, radius):
        return kp.radius_search(
            t["queries"], t["supports"], radius, None, t["query_lengths"], t["support_lengths"]
        )

    table = mode(run)(t, tf.constant(float(meta["radius"])))
    assert_equal(table, padded_with_minus_one(t["out_neighbors"], len(t["supports"])))


@pytest.mark.parametrize(
    ("queries", "supports", "options", "rows"), (RADIUS | NEAREST).values(), ids=RADIUS | NEAREST
)
def test_awkward_searches(queries, supports, options, rows):
    search = kp.knn_search if "k" in options else kp.radius_search
    assert_equal(search(queries, supports, **options), rows)


def test_map_coordinates_stay_exact(mode):
    points = np.array([[0, 5000000 + y, 0] for y in (0.05, 0.15, 0.3, 0.55)])
    assert_equal(mode(lambda p: kp.grid_subsample(p, 0.125).points)(points), points)
    assert_equal(mode(lambda p: kp.radius_search(p[:1], p, 0.2))(points), [[0, 1]])
    # Rounded to float32, this cell would move the borders by 7 cm.
    assert_equal(
        mode(lambda p: kp.grid_subsample(p, 0.1).inverse)(points[[0, 0]] + [[0, -0.04, 0], [0, 0.04, 0]]),
        [0, 0],
    )


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_map_coordinates_in_a_list_stay_exact(wrap):
    points = [[0, 5000000 + y, 0] for y in (0.05, 0.15, 0.3, 0.55)]
    assert_equal(wrap(lambda: kp.grid_subsample(points, 0.125).points)(), points)
    assert_equal(wrap(lambda: kp.radius_search(points[:1], points, 0.2))(), [[0, 1]])


def scene(seed=0, count=200):
    random = np.random.default_rng(seed)
    points = random.random((count, 3), np.float32)
    return (
        points,
        points,
        kpconv.radius_search(points, points, 0.3, 20),
        random.standard_normal((count, 4), np.float32),
    )


def value_and_gradients(function, *values):
    with tf.GradientTape() as tape:
        tape.watch(values)
        y = function(*values)
        # This gather's gradient comes as slices.
        loss = tf.reduce_sum(tf.gather(y, tf.range(0, tf.shape(y)[0], 2)) ** 2)
    return y, *map(tf.convert_to_tensor, tape.gradient(loss, values))


def test_pools_and_depthwise_match_dense_tensorflow(mode):
    points, _, table, x = scene()
    kernel, random = kpconv.make_shell_kernel_points([1, 6], 0.3), np.random.default_rng(1)
    distances = np.linalg.norm((points[table] - points[:, None])[:, :, None] - kernel, axis=3)

    def gather(x):
        return tf.gather(tf.pad(x, [[1, 0], [0, 0]]), table + 1)

    def depthwise(x, weights, attention):
        factors = tf.repeat(tf.sigmoid(tf.reshape(attention, [-1, 7, 2])), 2, 2) * weights
        chosen = tf.gather(factors, distances.argmin(2), batch_dims=1)
        return tf.reduce_sum(np.maximum(0, 1 - distances.min(2) / 0.3)[:, :, None] * chosen * gather(x), 1)

    pairs = [
        (lambda x: kp.max_pool(x, table), lambda x: tf.reduce_max(gather(x), 1), [x]),
        (lambda x: kp.nearest_upsample(x, table[:, 12]), lambda x: gather(x)[:, 12], [x]),
        (
            lambda x, w, a: kp.convolve_depthwise(points, points, table, x, kernel, w, 0.3, attention=a),
            depthwise,
            [x, random.standard_normal((7, 4), np.float32), random.standard_normal((200, 14), np.float32)],
        ),
    ]
    for ours, dense, arrays in pairs:
        values = list(map(tf.constant, arrays))
        found = mode(lambda values, ours=ours: value_and_gradients(ours, *values))(values)
        for pair in zip(found, value_and_gradients(dense, *values), strict=True):
            assert_close(*pair)


def test_a_parallel_dataset_knows_its_shapes_and_gives_numpys_rows():
    clouds = [scene(seed, 1000 + 100 * seed)[0] for seed in range(12)]

    def prepare(stacked):
        points, lengths = stacked.flat_values, stacked.row_lengths()
        sub = kp.grid_subsample(points, 0.1, lengths, points)
        return sub.features, kp.radius_search(sub.points, points, 0.15, 9, sub.lengths, lengths)

    dataset = tf.data.Dataset.from_generator(lambda: clouds, output_signature=tf.TensorSpec([None, 3]))
    dataset = dataset.ragged_batch(2).map(prepare, num_parallel_calls=4).prefetch(2)
    assert dataset.element_spec == (tf.TensorSpec([None, 3]), tf.TensorSpec([None, 9], tf.int32))
    for (features, table), pair in zip(dataset, zip(clouds[::2], clouds[1::2], strict=True), strict=True):
        points, lengths = np.vstack(pair), list(map(len, pair))
        sub = kpconv.grid_subsample(points, 0.1, lengths, points)
        assert_close(features, sub.features)
        assert_equal(table, kpconv.radius_search(sub.points, points, 0.15, 9, sub.lengths, lengths))


def test_keras_layer_worked_example():
    t, meta = load("ops/conv_count_normalized")
    layer = kp.KPConv(7, 1, float(meta["extent"]), use_bias=True, count_normalized=True)
    inputs = [t[key] for key in ("queries", "supports", "neighbors", "features")]
    layer(inputs)
    layer.set_weights([t["weights"], t["bias"], t["kernel_points"]])
    with tf.GradientTape() as tape:
        y = layer(inputs)
    assert_close(y, t["out"])
    gradients = tape.gradient(y, layer.trainable_weights, tf.constant(t["grad_output"]))
    for gradient, key in zip(gradients, ("weights", "bias"), strict=True):
        assert_close(gradient, t[f"out_grad_{key}"])


def model_of(policy="float32"):
    points, table, x = keras.Input([3]), keras.Input([None], dtype="int32"), keras.Input([4])
    y = kp.KPConv(16, 0.3, use_bias=True, kernel_regularizer=keras.regularizers.L2(1e-6), dtype=policy)(
        [points, points, table, x]
    )
    y = kp.KPConv(1, 0.3, influence="gaussian", dtype=policy)(
        [points, points, table, keras.layers.ReLU(dtype=policy)(y)]
    )
    return keras.Model([points, table, x], y)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_a_model_trains_and_is_saved(policy, tmp_path):
    keras.utils.set_random_seed(0)
    _, points, table, x = scene()
    model = model_of(policy)
    model.compile(keras.optimizers.Adam(0.02), "mse")
    data = tf.data.Dataset.from_tensors(((points, table, x), x[:, :1])).repeat(20)
    first, *_, last = model.fit(data, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert last < 0.5 * first

    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert loaded.layers[-1].get_config() == model.layers[-1].get_config()
    assert_equal(*(tf.cast(m([points, table, x]), tf.float32) for m in (loaded, model)))


def test_a_seed_decides_the_kernel_points():
    def kernel_points(seed):
        keras.utils.set_random_seed(seed)
        return model_of().layers[-1].kernel_points.numpy()

    assert_equal(kernel_points(1), kernel_points(1))
    assert not np.array_equal(kernel_points(1), kernel_points(2))


def test_mixed_precision_leaves_positions_alone():
    layer = kp.KPConv(1, 0.15, 0.15, kernel_size=1, dtype="mixed_float16")
    inputs = [on_x(1000), on_x(1000, 1000.1, 1000.2), np.int32([[0, 1, 2]]), np.ones((3, 1), np.float16)]
    layer(inputs)
    layer.set_weights([np.ones((1, 1, 1)), on_x(0)])
    y = layer(inputs)
    assert y.dtype == tf.float16
    assert float(y[0, 0]) == pytest.approx(4 / 3, abs=2e-3)


def test_automatic_compilation_passes_over_xla():
    model = model_of()
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile("adam", "mse", jit_compile=True)
    assert not model.jit_compile


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"supports": np.zeros((2, 3), np.float16)}, TypeError, "supports must be float32.*mixed precision"),
        ({"supports": np.zeros((1, 2, 3))}, ValueError, r"supports must have the shape \[N, 3\].*stack"),
        ({"supports": tf.ragged.constant([[[0.0, 0, 0]]])}, TypeError, "flat_values"),
        ({"table": np.zeros((1, 2))}, TypeError, "table must hold integers"),
        ({"features": tf.zeros((2, 1), tf.int32)}, TypeError, "features must hold floats"),
        ({"table": [[0, 3]]}, WHEN_RUN, "index 3, out of range"),
        ({"weights": np.ones((1, 2, 1))}, WHEN_RUN, r"weights must have the shape \[1, 1, Cout\]"),
        ({"influence": "cubic"}, WHEN_RUN, "gaussian"),
    ],
)
def test_wrong_calls(change, error, message, mode):
    arguments = {"queries": on_x(0), "supports": on_x(0, 0.5), "table": [[0, 1]], "features": [[2], [4]]}
    arguments |= {"kernel_points": on_x(0), "weights": np.ones((1, 1, 1)), "extent": 1}
    assert_equal(mode(lambda: kp.convolve(**arguments))(), [[4]])
    with pytest.raises(error, match=message):
        mode(lambda: kp.convolve(**arguments | change))()


def test_features_for_other_points(mode):
    with pytest.raises(ValueError, match="features has 2 rows, but there are 1 points"):
        mode(lambda: kp.grid_subsample(on_x(0), 1, features=[[1.0], [2.0]]))()


def test_a_layer_with_wrong_inputs():
    with pytest.raises(ValueError, match=r"\[queries, supports, table, features\]"):
        kp.KPConv(1, 1)(on_x(0))


def test_the_snippets_run_in_order():
    names = run_snippets("tensorflow.md")
    inputs, _ = next(iter(names["batches"]))
    assert_equal(names["loaded"](inputs), names["model"](inputs))
