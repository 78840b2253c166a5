import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ort_detops.cli import main
from ort_detops_exporters import export_paddle, save_model

DEMO = Path(__file__).parents[2] / "models/demo"

collect_ignore = ["with_paddle"]  # These need Paddle, and run when they are named.


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs named pipes, signals, links or file names that Windows lacks")


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.onnx"
    save_model(export_paddle(DEMO), path)
    return path


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd, exported):
    """Runs the command in a folder that has the demo as `paddle/` and `model.onnx`, and its `photo.jpg`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DEMO, "paddle")
    shutil.copy(DEMO / "photo.jpg", ".")
    shutil.copy(exported, ".")

    def cli(line, status=0):
        with pytest.raises(SystemExit) as end:
            main(line.split() if isinstance(line, str) else line)
        out, err = capfd.readouterr()
        assert end.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return cli
