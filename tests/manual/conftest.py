import pytest


@pytest.fixture(autouse=True)
def in_empty_folder_without_gpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
