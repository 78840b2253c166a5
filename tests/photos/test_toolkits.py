"""Photo to boxes, against what Paddle's toolkits gave. `references/record.py` stored that."""

from pathlib import Path

import numpy as np
import pytest

from ort_detops.photos import Detector
from ort_detops.recipe import Normalize, Recipe
from ort_detops.serving import with_preprocessing
from ort_detops_exporters import export_paddle
from photos.references import cases
from support.canned import TOLD, as_rows, best_first, canned_model

RESULTS = np.load(Path(cases.__file__).with_name("results.npz"))
ONE_BOX = [np.float32([[0, 0.9, 1, 2, 3, 4]]), np.int32([1])]
OLD_FEEDS = {"image": [-1, 3, -1, -1], "im_info": [-1, 3], "im_shape": [-1, 3]}
both_ways = pytest.mark.parametrize("inside", [False, True], ids=["plain", "preprocess"])


def detector(folder, inside=False):
    model = export_paddle(folder)
    return Detector(with_preprocessing(model) if inside else model, threads=1)


@pytest.mark.parametrize("name", cases.PREPROCESSING)
def test_feeds(tmp_path, name):
    toolkit, steps, sizes = cases.PREPROCESSING[name]
    feeds = OLD_FEEDS if toolkit in ("paddledet0", "paddlex1") else TOLD
    if name == "centernet":
        feeds = feeds | {"image": [-1, 3, 512, 512]}
    ours = detector(canned_model(tmp_path, ONE_BOX, cases.config(toolkit, steps), feeds))
    one_level = 1 / np.prod([min(step.std) for step in ours.recipe.steps if isinstance(step, Normalize)])
    for size in sizes:
        made, _ = ours.feeder(cases.photo(*size))
        wanted = {key: RESULTS[f"{name}/{size}/{key}"] for key in (*made, "shape")}
        assert made["image"].shape == tuple(wanted["shape"])
        # OpenCV resizes bytes in fixed point, and the results are stored as float16.
        levels = np.abs(cases.thinned(made.pop("image")) - wanted["image"]) / one_level
        assert levels.max() < 1.1, size
        if name != "warp":  # See the next test.
            for key, array in made.items():
                np.testing.assert_allclose(array, wanted[key], 1e-6, err_msg=key)


def test_the_feeds_beside_a_warped_image_let_centernet_undo_the_warp(tmp_path):
    """Paddle feeds the photo's own size and a scale of 1, which leaves CenterNet's boxes on the input."""
    ours = detector(
        canned_model(tmp_path, ONE_BOX, cases.config("paddledet", cases.PREPROCESSING["warp"][1]))
    )
    feeds, _ = ours.feeder(cases.photo(*cases.WARP_PHOTO))
    margin = (np.subtract(cases.WARP_INPUT, feeds["im_shape"][0]) / 2)[::-1]
    undone = (4 * cases.CELL_BOXES.reshape(-1, 2) - margin) / feeds["scale_factor"][0, ::-1]
    np.testing.assert_allclose(undone.reshape(-1, 4), RESULTS["centertrack"], atol=1e-3)


@both_ways
def test_centertracks_boxes_are_in_cells(tmp_path, inside):
    config = cases.config("paddledet", cases.PREPROCESSING["warp"][1], arch="CenterTrack")
    rows = [np.float32([[0, 0.9], [0, 0.8]]), cases.CELL_BOXES]
    found = detector(canned_model(tmp_path, [rows], config), inside)(cases.photo(*cases.WARP_PHOTO))
    wanted = RESULTS["centertrack"].clip(0, cases.WARP_PHOTO[::-1] * 2)
    np.testing.assert_allclose(as_rows(found)[:, 2:], wanted, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", cases.LAYOUT)
def test_paddlex_layout(tmp_path, name, seed):
    model_name, columns, settings = cases.LAYOUT[name]
    config = cases.config("paddlex3", [cases.PERMUTE], cases.PAGE_LABELS, model_name, **settings)
    rows = cases.page_rows(columns, seed)
    found = detector(canned_model(tmp_path, [rows, np.int32([40])], config))(cases.photo(*cases.PAGE))
    wanted = best_first(RESULTS[f"layout/{name}/{seed}"])
    assert 0 < len(wanted) < (rows[:, 1] > 0.5).sum()
    np.testing.assert_allclose(as_rows(found), wanted[:, :6], atol=1e-3)
    assert [each.extras.get("reading_order", 0) for each in found] == wanted[:, 6].tolist()
    for each in found:
        (row,) = rows[rows[:, 1] == each.score]
        assert [each.extras[key] for key in ("order", "order_tiebreak")[: columns - 6]] == row[6:].tolist()


@both_ways
def test_the_masks_of_a_layout_model_cover_its_input(tmp_path, inside):
    config = cases.config(
        "paddlex3", [{"type": "Resize", "target_size": [80, 80]}], model_name="PP-DocLayoutV3"
    )
    masks = np.zeros((1, 20, 20), np.int32)
    masks[0, 5:10, 2:] = 1
    folder = canned_model(tmp_path, [np.float32([[0, 0.9, 0, 0, 150, 60, 0]]), np.int32([1]), masks], config)
    (found,) = detector(folder, inside)(cases.photo(100, 200))
    wanted = np.zeros((100, 200), bool)
    wanted[25:50, 20:150] = True
    assert np.array_equal(found.mask, wanted)


@both_ways
def test_float_masks(tmp_path, inside):
    folder = canned_model(tmp_path, cases.segmented(), cases.config("paddlex3", [cases.PERMUTE]))
    found = detector(folder, inside)(cases.photo(*cases.SEGMENTED_PHOTO))
    np.testing.assert_allclose(as_rows(found), RESULTS["segmented/rows"][:, :6])
    for index, each in enumerate(found):
        x1, y1, x2, y2 = map(int, each.box)
        assert np.array_equal(each.mask[y1:y2, x1:x2], RESULTS[f"segmented/{index}"])


@both_ways
@pytest.mark.parametrize("size", [cases.HEAD_INPUT, (-1, -1)])
def test_picodet_without_post_processing(tmp_path, size, inside):
    resize = {"type": "Resize", "target_size": list(cases.HEAD_INPUT), "keep_ratio": False}
    settings = {"fpn_stride": cases.HEAD_STRIDES, "NMS": {"score_threshold": 0.3, "nms_threshold": 0.3}}
    config = cases.config("paddledet", [resize], arch="PicoDet", **settings)
    folder = canned_model(tmp_path, cases.head_levels(), config, {"image": [1, 3, *size]})
    found = detector(folder, inside)(cases.photo(*cases.HEAD_PHOTO), threshold=0.4)
    assert len(found) > 10
    np.testing.assert_allclose(as_rows(found), best_first(RESULTS["picodet"]), atol=1e-3)


# The rest are conventions, for which the toolkits compute nothing.


@pytest.mark.parametrize(
    ("order", "class_id"),
    [(("class", "score", "box"), 1), (("box", "score", "class"), 1), (("box", "score"), 0)],
    ids=["from 2.4", "to 2.3", "JDE to 2.2"],
)
def test_trackers_rows_and_embeddings(tmp_path, order, class_id):
    # Read the other way, these numbers would be a sound detection too.
    fields = {"class": [[1]], "score": [[0.75]], "box": [[0, 0.25, 0.5, 1]]}
    embeddings = np.linspace(0, 1, 128, dtype=np.float32)[None]
    config = cases.config("paddledet", cases.PREPROCESSING["letterbox"][1], arch="FairMOT")
    folder = canned_model(tmp_path, [[np.float32(fields[name]) for name in order], embeddings], config)
    (found,) = detector(folder)(cases.photo(40, 60))
    assert (found.class_id, found.score, found.box) == (class_id, 0.75, (0, 0.25, 0.5, 1))
    assert found.extras == {"embedding": embeddings[0].tolist()}


@both_ways
@pytest.mark.parametrize(
    ("feeds", "version", "box", "inclusive"),
    [
        (OLD_FEEDS, 2_000_000, [10, 10, 19, 19], True),
        ({"image": TOLD["image"], "im_size": [-1, 2]}, 0, [10, 10, 19, 19], True),
        (TOLD, 2_006_000, [10, 10, 19, 19], False),
        (TOLD, 0, [10, 10, 19, 19], False),
    ],
)
def test_only_the_pixel_boxes_of_1_x_are_inclusive(tmp_path, feeds, version, box, inclusive, inside):
    config = cases.config("paddledet", [cases.PERMUTE])
    folder = canned_model(tmp_path, [np.float32([[0, 0.9, *box]])], config, feeds, version)
    (found,) = detector(folder, inside)(cases.photo(40, 40))
    assert (found.box, found.inclusive) == ((10, 10, 19, 19), inclusive)


def test_paddlex_1_pads_with_the_value_that_it_is_given(tmp_path):
    steps = [{"Padding": {"target_size": [8, 6], "im_padding_value": [1.0, 2.0, 3.0]}}]
    config = cases.config("paddlex1", steps)
    image = detector(canned_model(tmp_path, ONE_BOX, config)).feeder(cases.photo(4, 4))[0]["image"]
    assert (image.shape, image[0, :, 5, 7].tolist()) == ((1, 3, 6, 8), [1, 2, 3])


def test_a_threshold_for_each_class_is_named_as_not_applied(tmp_path):
    config = cases.config("paddlex3", [cases.PERMUTE], draw_threshold={0: 0.3, 1: 0.6})
    recipe = Recipe.load(export_paddle(canned_model(tmp_path, ONE_BOX, config)))
    assert recipe.notes == ["not applied: draw_threshold for each class; all have the lowest, 0.3"]
