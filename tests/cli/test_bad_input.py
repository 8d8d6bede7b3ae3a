"""Each failure names its cause and leaves every file as it was."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from built import BUILD, BUNDLED_MODEL, SMALL_MODEL, kpconv
from clouds import files, info, refused, write_las, write_ply

WRITERS = {
    "segment": ["segment", "in.las"],
    "subsample": ["subsample", "in.las", "--cell", "0.1"],
    "import": ["import", BUNDLED_MODEL, "--calibrate", "in.las"],
}
writers = pytest.mark.parametrize("call", WRITERS.values(), ids=WRITERS)
readers = pytest.mark.parametrize(
    "call",
    [
        *([*call, "-o", "out.las"] for call in WRITERS.values()),
        ["info", "in.las"],
        ["evaluate", "in.las", "in.las"],
    ],
    ids=lambda call: call[0],
)


@pytest.fixture(autouse=True)
def cloud(in_empty_folder):
    return Path(write_las("in.las"))


def write_fault(fault):
    return {"LD_PRELOAD": str(BUILD / "lib/libwrite_faults.so"), "WRITE_FAULT": str(fault)}


@readers
def test_a_cut_foreign_or_absent_cloud(call, cloud):
    cloud.write_bytes(cloud.read_bytes()[:-34])
    refused(*call, status=1, says=["in.las", "100", "99"])
    cloud.write_text("<html>Not found</html>")
    refused(*call, status=1, says=["in.las", "not a LAS file"])
    cloud.unlink()
    refused(*call, status=1, says=["in.las", "No such file"])


def test_a_cut_foreign_or_absent_model():
    Path("cut.safetensors").write_bytes(BUNDLED_MODEL.read_bytes()[:1_000_000])
    refused("info", "cut.safetensors", status=1, says="cut short")
    for model, says in [
        ("cut.safetensors", "cut short"),
        ("in.las", "not a model"),
        ("none", "No such file"),
    ]:
        refused("segment", "in.las", "-o", "out.las", "--model", model, status=1, says=[model, says])


def test_a_model_that_does_not_fit_the_input():
    kpconv("import", SMALL_MODEL, "-o", "colour", "--features", "1,red")
    refused("segment", write_ply("grey.ply"), "-o", "out.ply", "--model", "colour", status=1, says="red")
    kpconv("import", SMALL_MODEL, "-o", "high", "--classes", "2,64")
    refused("segment", "in.las", "-o", "out.las", "--model", "high", status=1, says=["64", "31"])


@pytest.mark.parametrize("device", ["cuda:99", "opencl:99"])
def test_an_absent_device(device):
    refused("segment", "in.las", "-o", "out.las", "--device", device, status=1, says=device)
    refused("selftest", "--device", device, status=1, says=device)


def test_an_output_of_no_known_format():
    refused("segment", "in.las", "-o", "out.docx", status=1, says=["out.docx", "extension"])


@writers
def test_an_output_in_an_absent_folder(call):
    refused(*call, "-o", "none/out.las", status=1, says=["none/out.las", "No such file"])


@writers
@pytest.mark.parametrize(
    "output", ["in.las", "./in.las", "sub/../in.las", "soft.las", "hard.las", "here/in.las"]
)
def test_the_output_is_the_input(call, output):
    os.mkdir("sub")
    os.symlink("in.las", "soft.las")
    os.symlink(Path.cwd(), "here")
    os.link("in.las", "hard.las")
    refused(*call, "-o", output, status=2, says="is the input")


def test_the_output_is_the_model_or_the_folder_of_the_inputs():
    os.symlink(shutil.copy(BUNDLED_MODEL, "model"), "out.las")
    refused("segment", "in.las", "-o", "out.las", "--model", "model", status=2, says="is the input model")
    refused("import", "model", "-o", "out.las", status=2, says="is the input model")
    refused("segment", "in.las", write_las("other.las"), "-o", ".", status=2, says="is the input")


@writers
def test_a_full_disk_keeps_the_previous_output(call):
    Path("out.las").write_text("previous")
    refused(
        *call,
        "-o",
        "out.las",
        "--overwrite",
        status=1,
        says=["out.las", "No space left"],
        env=write_fault("full"),
    )


@writers
def test_a_limit_on_file_size(call):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    device = ["--device", "cpu"] if call[0] == "segment" else []
    refused(*call, *device, "-o", "out.las", status=1, says=["out.las", "too large"], preexec_fn=limit)


def test_results_that_cannot_be_written():
    with open("/dev/full", "w") as full:
        refused("info", "in.las", status=1, says=["standard output", "No space left"], stdout=full)


@writers
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_leaves_a_whole_file(call, number):
    def as_from_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    kpconv(
        *call, "-o", "out.las", status=-number, env=write_fault(int(number)), preexec_fn=as_from_a_terminal
    )
    assert set(files()) == {"in.las", "out.las"}
    assert info("out.las")["kind"] == ("model" if call[0] == "import" else "cloud")
