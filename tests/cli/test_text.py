"""A PaddleOCR detector, from its config to the corners of each line. Its network marks what is dark."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from exporters.paddle_files import op, write_model
from ort_detops.outputs import TextMap
from ort_detops.photos import Detector
from ort_detops.recipe import LimitSide, Normalize, Recipe, Resize, ToBgr
from ort_detops_exporters.config import read_config
from support.sessions import run_model

CONFIG = """
Global: {model_name: PP-OCRv4_mobile_det}
PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR, channel_first: false}
  - DetLabelEncode: null
  - DetResizeForTest: %s
  - NormalizeImage: {scale: 1./255., mean: [0.5, 0.5, 0.5], std: [0.5, 0.25, 0.5], order: hwc}
  - ToCHWImage: null
  - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
PostProcess: {name: DBPostProcess, thresh: 0.3, box_thresh: 0.6, max_candidates: 1000, unclip_ratio: 1.5}
"""
# On the map, the bar's pixels run from 20 to 100 and from 20 to 40. It grows by 1.5 x 1600 / 200 all round.
CORNERS = 2 * np.array([[8, 8], [112, 8], [112, 52], [8, 52]])


def detector(shape=(-1, 3, -1, -1)):
    nodes = [
        op("reduce_mean", {"X": "x"}, {"Out": "grey"}, keep_dim=True, dim=[1], reduce_all=False),
        op("scale", {"X": "grey"}, {"Out": "dark"}, scale=-9.0, bias=0.0, bias_after_scale=True),
        op("sigmoid", {"X": "dark"}, {"Out": "map"}),
    ]
    write_model(Path("ocr"), nodes, {"x": list(shape)}, ["map"], version=2_006_000)
    Path("ocr/inference.yml").write_text(CONFIG % "{resize_long: 128}")
    page = np.full((128, 256, 3), 255, np.uint8)
    page[40:82, 40:202] = 0
    Image.fromarray(page).save("page.png")
    return page


@pytest.mark.parametrize("shape", [(-1, 3, -1, -1), (-1, 3, 960, 960)], ids=["any size", "a size declared"])
@pytest.mark.parametrize("flags", ["", "--preprocess", "--decode", "--target standard", "--target cpu"])
def test_run_finds_the_line(cli, flags, shape):
    detector(shape)
    cli(f"export ocr -o ocr.onnx {flags}")
    assert "Found 1 object" in cli("run ocr.onnx page.png --pictures out").out
    (line,) = Detector("ocr.onnx")("page.png")
    assert line.label == "text" and line.score > 0.99
    assert_allclose(line.corners, CORNERS)


def test_one_file_goes_from_pixels_to_corners(cli):
    page = detector()
    cli("export ocr -o ocr.onnx --preprocess")
    assert_allclose(run_model("ocr.onnx", {"pixels": page})["corners"], [CORNERS])
    assert run_model("ocr.onnx", {"pixels": np.full_like(page, 255)})["corners"].shape == (0, 4, 2)


def test_a_map_that_is_already_onnx_takes_the_config(cli):
    detector()
    cli("export ocr -o bare.onnx --no-config")
    cli("optimize bare.onnx -o ocr.onnx --config ocr/inference.yml")
    assert_allclose(Detector("ocr.onnx")("page.png")[0].corners, CORNERS)
    assert "text_map" in cli("describe ocr.onnx").out
    assert "is no map" in cli("optimize model.onnx -o wrong.onnx --config ocr/inference.yml", 1).err


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ("null", LimitSide(limit=960)),
        ("{resize_long: 640}", LimitSide(limit=640)),
        ("{limit_side_len: 736, limit_type: min}", LimitSide(limit=736, kind="shortest")),
        (
            "{limit_side_len: 64, limit_type: resize_long, max_side_limit: 4000}",
            LimitSide(limit=64, kind="exact"),
        ),
        ("{image_shape: [736, 1280], keep_ratio: false}", Resize(size=(736, 1280))),
    ],
)
def test_the_config(tmp_path, settings, step):
    (tmp_path / "any.yml").write_text(CONFIG % settings)
    steps = ToBgr(), step, Normalize(mean=(127.5,) * 3, std=(127.5, 63.75, 127.5))
    assert read_config(tmp_path / "any.yml") == Recipe(
        labels=("text",), steps=steps, threshold=0.6, raw=TextMap()
    )


def test_a_resize_that_is_not_known_is_named(tmp_path):
    (tmp_path / "any.yml").write_text(CONFIG % "{image_shape: [736, 1280], keep_ratio: true}")
    recipe = read_config(tmp_path / "any.yml")
    assert recipe.steps is None and "keep_ratio" in recipe.unsupported


@pytest.mark.parametrize(
    ("step", "photo", "wanted"),
    [
        (LimitSide(limit=960), (300, 500), (288, 512)),
        (LimitSide(limit=960), (1080, 1920), (544, 960)),
        (LimitSide(limit=960), (10, 700), (32, 704)),
        (LimitSide(limit=736, kind="shortest"), (300, 500), (736, 1216)),
        (LimitSide(limit=736, kind="shortest"), (100, 1000), (384, 4000)),
        (LimitSide(limit=64, kind="exact"), (20, 40), (32, 64)),
    ],
)
def test_sides_become_the_nearest_multiples_of_32(cli, step, photo, wanted):
    detector()
    cli("export ocr -o ocr.onnx")
    recipe = Recipe.load(onnx.load("ocr.onnx")).model_copy(update={"steps": (step,)})
    feeds, _ = Detector("ocr.onnx", recipe=recipe).feeder(np.zeros((*photo, 3), np.uint8))
    assert feeds["x"].shape[2:] == wanted
