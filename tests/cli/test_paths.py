"""Chinese and spaces in every path that the commands take."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image

PADDLE, MODEL, PHOTOS = "飞桨 模型", "导出 结果/检测 器.onnx", "我的 照片"
PHOTO = Path(PHOTOS, "风筝 一.jpg")


def copy_photo():
    PHOTO.parent.mkdir()
    shutil.copy("photo.jpg", PHOTO)


def test_from_export_to_verify(cli):
    copy_photo()
    Path("paddle").rename(PADDLE)
    Path("类 别.txt").write_text("气球\n风筝\n帆船\n", "utf-8")
    cli(["export", PADDLE, "-o", MODEL, "--labels", "类 别.txt"])
    cli(["run", MODEL, PHOTOS, "--json", "结 果.json", "--pictures", "图 片"])
    found = json.loads(Path("结 果.json").read_bytes())
    assert {entry["label"] for entry in found} == {"气球", "风筝", "帆船"}
    assert {entry["image"] for entry in found} == {str(PHOTO)}
    assert Image.open("图 片/风筝 一.boxes.jpg").size == Image.open(PHOTO).size
    cli(["verify", MODEL, PHOTOS, "--record", "记 录"])
    assert json.loads(cli(["verify", MODEL, "--recording", "记 录", "--json", "-"]).out)["passed"]


def test_a_pipe_that_cannot_encode_a_name_gets_escapes(cli):
    """As on a Windows for English, where Python writes pipes in the code page 1252."""
    copy_photo()
    command = [sys.executable, "-m", "ort_detops.cli", "run", "model.onnx", PHOTOS]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert ascii(PHOTO.name)[1:-1].encode() in result.stdout
