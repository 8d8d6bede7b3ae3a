import os

import pytest
from built import BUILD, SOURCE, skip


@pytest.fixture(autouse=True)
def with_pdal(tmp_path, monkeypatch):
    prefix = SOURCE / "build/pdal"
    if not (prefix.exists() and (BUILD / "lib/libpdal_plugin_filter_kpconv.so").exists()):
        skip("PDAL is not in build/pdal, or the stage was not built")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("PDAL_DRIVER_PATH", f"{BUILD / 'lib'}:{prefix / 'lib'}")
    monkeypatch.setenv("PROJ_DATA", str(prefix / "share/proj"))
    monkeypatch.setenv("PROJ_NETWORK", "OFF")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
