import os
import shutil
import signal
from pathlib import Path

import kpconv
import numpy as np
import pytest
from built import kpconv as program

SMALL = {"width": 16, "levels": 3, "depth": 1, "points_per_step": 2000, "device": "cpu"}


def test_it_gives_the_model_of_the_program(hamlet):
    """Every number is away from its default, and from the others, so a swap or an omission would show."""
    options = SMALL | {
        "steps": 4,
        "architecture": "terrain",
        "cell": 0.5,
        "most_channels": 24,
        "hold_out": 0.2,
        "learning_rate": 0.003,
        "weight_decay": 0.05,
        "balance": 0.4,
        "seed": 7,
    }
    augmentation = kpconv.Augmentation(
        scale=1.3,
        stretch=1.05,
        noise=0.15,
        thinning=2,
        tilt=0.1,
        warp=0.25,
        halls=0.35,
        houses=0.45,
        outliers=0.65,
        scenes=0.55,
    )
    flags = [
        f"--{key.replace('_', '-')}={value}" for key, value in (options | augmentation._asdict()).items()
    ]
    program(
        "train",
        hamlet,
        "-o",
        "theirs.safetensors",
        *flags,
        "--radius=9",
        "--weights=6=3",
        "--neighbor-limits=9,10,11",
        "--classes=2,5+6",
    )
    plans, steps = [], []
    result = kpconv.train(
        hamlet,
        "mine.safetensors",
        **options,
        augmentation=augmentation,
        input_radius=9,
        code_weights={6: 3},
        neighbor_limits=[9, 10, 11],
        classes=[2, [5, 6]],
        on_start=plans.append,
        on_step=steps.append,
    )
    points = kpconv.grid_subsample(kpconv.Cloud.read(hamlet).points[:2000] % 50, 0.5).points
    batch = (points, np.ones((len(points), 1)))
    assert np.array_equal(
        result.model.forward(*batch), kpconv.Model.load("theirs.safetensors").forward(*batch)
    )
    assert [group.codes for group in plans[0].classes] == [[2], [5, 6]]
    assert plans[0].model.cell == 0.5
    assert [(step.step, step.done) for step in steps] == [(1, 0.25), (2, 0.5), (3, 0.75), (4, 1)]
    assert result.validation.mean_iou == steps[result.best_step - 1].validation.mean_iou
    assert (result.steps, result.log, result.curves) == (4, Path("mine.log.csv"), Path("mine.curves.svg"))


def test_a_code_may_stand_for_one_of_several(hamlet):
    plans = []
    for one_of in ({5: [2, 6]}, None):
        file = kpconv.LabelledFile(hamlet, one_of=one_of)
        kpconv.train(
            file, "m.safetensors", classes=[2, 6], steps=1, hold_out=0, on_start=plans.append, **SMALL
        )
    trees = np.sum(kpconv.Cloud.read(hamlet).classification() == 5)
    assert [plan.ignored_points for plan in plans] == [0, trees]


def test_files_may_be_recoded_and_a_model_continued(hamlet):
    first = kpconv.train(
        [hamlet], "first.safetensors", steps=1, hold_out=0, features=["local_height"], **SMALL
    )
    assert first.validation is None
    file = kpconv.LabelledFile(hamlet, recode={6: 17})
    with pytest.warns(kpconv.KPConvWarning, match="head"):
        second = kpconv.train(
            file,
            "second.safetensors",
            from_model=first.model,
            validation=[file._replace(path=shutil.copy(hamlet, "copy.las"))],
            ignored_codes=[5],
            steps=1,
            points_per_step=2000,
        )
    assert [entry.code for entry in second.model.info.classes] == [2, 17]
    assert [feature.name for feature in second.model.info.features] == ["1", "local_height"]
    assert (
        second.validation.scored_points == np.isin(kpconv.Cloud.read(hamlet).classification(), [2, 6]).sum()
    )


def test_ctrl_c_saves_a_checkpoint_that_the_same_call_resumes(hamlet):
    def interrupt(progress):
        if progress.step == 2:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        kpconv.train(hamlet, "mine.safetensors", steps=5, on_step=interrupt, **SMALL)
    plans = []
    assert kpconv.train(hamlet, "mine.safetensors", steps=5, on_start=plans.append, **SMALL).steps == 5
    assert plans[0].first_step == 2


def test_wrong_options_are_named(hamlet):
    for options, error in (
        ({"width": 2.5}, TypeError),
        ({"width": 2**40}, ValueError),
        ({"architecture": "x"}, ValueError),
    ):
        with pytest.raises(error, match=next(iter(options))):
            kpconv.train(hamlet, "mine.safetensors", **options)
    assert os.listdir() == []


def test_a_cell_is_suggested():
    grid = np.stack(np.meshgrid(np.arange(40), np.arange(40), [0]), axis=-1).reshape(-1, 3)
    assert kpconv.suggest_cell(grid) == 1.6
