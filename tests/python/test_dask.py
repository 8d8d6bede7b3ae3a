"""kpconv.dask on local clusters, against a run on one machine."""

import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import kpconv
import pytest
from built import SOURCE, run, skip

try:
    from distributed import Client, LocalCluster, get_worker
except ImportError:
    skip("Dask's distributed is not installed")

import kpconv.dask
from kpconv.dask._placement import Place, choose_device, choose_threads, place_of

# Smaller than the survey, so that parts have tiles of their own and shared ones.
OPTIONS = {"tile_size": 25, "confidence": True}


@pytest.fixture(scope="module")
def client():
    # Each worker has threads enough for the whole job, which Dask alone would then give to one.
    cluster = LocalCluster(n_workers=2, threads_per_worker=8, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


def contents(folder):
    """With any temporary file that was left."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".kpconv"}


def counts(reports):
    return [(it.input.name, it.points, it.labelled, it.kept) for it in reports]


@pytest.fixture(scope="module")
def on_one_machine(tiles, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_machine")
    return counts(kpconv.segment_files(tiles, folder, device="cpu", **OPTIONS)), contents(folder)


def test_the_files_are_those_of_one_machine(client, tiles, on_one_machine):
    seen = []
    # The workers have another working folder.
    inputs = os.path.relpath(tiles)
    reports = kpconv.dask.segment_files(client, inputs, "out", device="cpu", on_file=seen.append, **OPTIONS)
    assert (counts(reports), contents("out")) == on_one_machine
    assert {it.status for it in reports} == {"labelled"}
    assert sorted(seen) == reports
    assert {it.status for it in kpconv.segment_files(tiles, "out", **OPTIONS)} == {"up_to_date"}


def on_workers(client, before_part):
    """Has each worker pass a part's keywords through a function, until the test ends."""

    def wrap():
        from kpconv.dask import _part

        def segment_files(*arguments, **keywords):
            return kpconv.segment_files(*arguments, **before_part(keywords))

        _part.segment_files = segment_files

    client.run(wrap)


@pytest.fixture(autouse=True)
def unwrapped_afterwards(request):
    yield
    if "client" in request.fixturenames:
        on_workers(request.getfixturevalue("client"), lambda keywords: keywords)


def test_a_worker_is_killed_mid_job(client, tiles, on_one_machine, tmp_path):
    def die_once(report):
        try:
            with open(tmp_path / "killed", "x") as note:
                note.write(f"{os.getpid()} {report.input.name}")
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    pids = client.run(os.getpid).values()
    on_workers(client, lambda keywords: keywords | {"on_file": die_once})
    reports = kpconv.dask.segment_files(client, tiles, "out", device="cpu", parts=3, **OPTIONS)
    assert (counts(reports), contents("out")) == on_one_machine

    pid, finished = Path("killed").read_text().split()
    assert [it.input.name for it in reports if it.status == "up_to_date"] == [finished]
    client.wait_for_workers(2)
    assert int(pid) in pids
    assert int(pid) not in client.run(os.getpid).values()


def test_each_worker_has_its_own_device_and_one_part_at_a_time(client, tiles, tmp_path):
    def note(keywords):
        context = keywords["device"]
        (tmp_path / f"{keywords['part']}.note").write_text(
            f"{os.getpid()} {context.device.id} {context.threads}"
        )
        assert get_worker().state.executing_count == 1
        return keywords

    on_workers(client, note)
    kpconv.dask.segment_files(client, tiles, "out", device="cpu", threads=1, **OPTIONS)
    notes = [path.read_text() for path in tmp_path.glob("*.note")]
    assert len(notes) == 8
    assert set(notes) == {f"{pid} cpu 1" for pid in client.run(os.getpid).values()}
    with pytest.raises(kpconv.DeviceUnavailableError, match="cuda"):
        kpconv.dask.segment_files(client, tiles, "other", device=["cpu", "cuda:99"], **OPTIONS)


def test_a_bad_file_fails_alone_and_warnings_come_back_once(client, tiles):
    shutil.copytree(tiles, "in")
    Path("in/bad.las").write_bytes(b"LASF")
    shutil.copy("in/4.las", "in/again.las")
    with (
        pytest.warns(kpconv.KPConvWarning) as said,
        pytest.raises(kpconv.InvalidFileError, match=r"1 of 11 .*bad\.las"),
    ):
        kpconv.dask.segment_files(client, "in", "out", **OPTIONS)
    assert ["same ground" in str(it.message) for it in said] == [True]
    assert len(contents("out")) == 10


def test_one_file_to_another_with_a_model_that_only_the_client_has(client, tiles):
    kpconv.Model.load().save("mine.safetensors")
    (report,) = kpconv.dask.segment_files(client, tiles / "0.las", "one.ply", "mine.safetensors")
    assert len(kpconv.Cloud.read("one.ply")) == report.points > 0


def test_a_worker_without_the_storage_says_so(client, tiles):
    shutil.copytree(tiles, "in")
    with pytest.raises(kpconv.FileAccessError, match=r"the worker .* cannot find .*8\.las"):
        kpconv.dask.segment_files(
            client,
            "in",
            "out",
            parts=9,
            on_file=lambda _: Path("in/8.las").unlink(missing_ok=True),
            **OPTIONS,
        )


def test_a_file_that_no_part_took_is_a_failure(client, tiles):
    on_workers(client, lambda keywords: keywords | {"part": 0})
    reports = kpconv.dask.segment_files(client, tiles, "out", parts=3, check=False, **OPTIONS)
    assert sum("no part took" in str(it.error) for it in reports) == 6


def test_an_interruption_stops_the_running_parts(client, tiles, tmp_path):
    def hold_the_second(keywords):
        if keywords["part"] == 1:
            (tmp_path / "began").touch()
            try:
                for _ in range(1200):
                    keywords["progress"](0, 0)
                    time.sleep(0.05)
            except kpconv.Error:
                (tmp_path / "stopped").touch()
                raise
        return keywords

    def wait_for(name):
        deadline = time.monotonic() + 60
        while not Path(name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def interrupt(_report):
        wait_for("began")
        raise KeyboardInterrupt

    on_workers(client, hold_the_second)
    with pytest.raises(KeyboardInterrupt):
        kpconv.dask.segment_files(client, tiles, "out", parts=3, on_file=interrupt, **OPTIONS)
    wait_for("stopped")
    assert len(contents("out")) == 3


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"parts": 0}, ValueError, "parts"),
        ({"part": 1}, TypeError, "part"),
        ({"device": []}, ValueError, "device"),
        ({"device": kpconv.Context("cpu")}, ValueError, "a name"),
        ({"join": "some"}, ValueError, "join"),
        ({"vote": 2}, TypeError, "vote"),
    ],
)
def test_a_wrong_argument(client, tiles, keywords, error, message):
    with pytest.raises(error, match=message):
        kpconv.dask.segment_files(client, tiles, "out", **keywords)
    assert not Path("out").exists()


def test_a_missing_client_or_dask_is_explained(tiles):
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        kpconv.dask.segment_files(tiles, "out", "model")
    hidden = "import sys; sys.modules['distributed'] = None; import kpconv.dask"
    assert "pip install distributed" in run(sys.executable, "-c", hidden, status=1).stderr


def test_the_manual(tiles):
    Path("tiles").symlink_to(tiles)
    (snippet,) = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/dask.md").read_text(), re.S)
    Path("label.py").write_text(snippet)
    assert run(sys.executable, "label.py").stdout.endswith(" points in 9 files\n")
    assert len(list(Path("labelled").glob("*.laz"))) == 9


def test_workers_are_counted_by_machine():
    workers = ["tcp://b:1", "tcp://a:2", "tcp://a:1"]
    assert [place_of(it, workers) for it in workers] == [(0, 1), (1, 2), (0, 2)]


def test_cores_are_shared_out(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12))
    assert [choose_threads(Place(0, workers)) for workers in (1, 4, 64)] == [12, 8, 1]


@pytest.mark.parametrize(
    ("gpus", "visible", "chosen"),
    [
        ([], ["", ""], ["auto", "auto"]),
        (["cuda:0", "opencl:0"], ["0", "1"], ["auto", "auto"]),
        (["cuda:0", "cuda:1", "opencl:0", "opencl:1"], ["", "", ""], ["cuda:0", "cuda:1", "cuda:0"]),
        (["cuda:0", "cuda:1"], ["2,3", "2,3"], ["cuda:0", "cuda:1"]),
        (["cuda:0", "cuda:1"], ["0,1", "1,0"], ["cuda:0", "cuda:0"]),
        (["opencl:1", "opencl:2"], ["", ""], ["opencl:1", "opencl:2"]),
    ],
)
def test_gpus_are_shared_out(monkeypatch, gpus, visible, chosen):
    found = [kpconv.DeviceInfo(it, "", True, True, "", "") for it in gpus]
    found += [
        kpconv.DeviceInfo("cpu", "", False, True, "", ""),
        kpconv.DeviceInfo("cuda:7", "", True, False, "", ""),
    ]
    for rank, cards in enumerate(visible):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", cards)
        assert choose_device(Place(rank, len(visible)), ["auto"], lambda: found) == chosen[rank]
