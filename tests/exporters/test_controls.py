"""Export controls, against what Paddle returned for the whole model."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from exporters.paddle_files import op, runner, unpack_detector, write_model
from ort_detops import DetopsError
from ort_detops.photos import Detector
from ort_detops.recipe import Letterbox, Pad, Recipe, Resize, ResizeShort
from ort_detops.serving import with_preprocessing
from ort_detops.verify import assert_matches
from ort_detops_exporters import ExportControls, UnsupportedError, export_paddle
from support.described import described_detections

DEMO = Path(__file__).parents[2] / "models/demo"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A stored detector's folder, and the feeds and Paddle's results of its largest batch."""

    @cache
    def stored(name):
        folder = tmp_path_factory.mktemp("detector")
        cases = unpack_detector(name, folder)
        return folder, *cases.get("two", cases["one"])

    return stored


def export(folder, padded=False, recipe=None, **controls):
    return export_paddle(folder, padded=padded, recipe=recipe, controls=ExportControls(**controls))


def shapes(items):
    return {
        item.name: [dim.dim_value or dim.dim_param for dim in item.type.tensor_type.shape.dim]
        for item in items
    }


def those_of(rows, counts, choose):
    """The rows that `choose` picks from each image's, and their counts."""
    kept = [choose(each) for each in np.split(rows, np.cumsum(counts)[:-1])]
    return [np.concatenate(kept), np.array(list(map(len, kept)), np.int32)]


def suppressor(folder, kind, boxes="boxes_in", **attrs):
    """A model of one NMS op, and feeds for it: two boxes with an IoU of 0.5, and one apart."""
    settings = {"score_threshold": 0.5, "nms_top_k": 9, "keep_top_k": 9, "background_label": -1} | attrs
    outputs = {"Out": "rows"} | ({"Index": "index"} if kind == "matrix_nms" else {})
    nms = op(kind, {"BBoxes": boxes, "Scores": "chances"}, outputs, **settings)
    write_model(folder, [nms], {boxes: [1, 3, 4], "chances": [1, 1, 3]}, ["rows"])
    corners = [[[0, 0, 10, 10], [0, 0, 10, 5], [20, 20, 30, 30]]]
    return {boxes: np.float32(corners), "chances": np.float32([[[0.875, 0.75, 0.25]]])}


@pytest.mark.parametrize("name", ["faceboxes-1.8", "retinanet-1.8", "faster_rcnn-2.2", "ppyoloe_r-3.3"])
def test_a_higher_threshold_and_a_lower_limit_keep_paddles_best(stored, name):
    folder, feeds, (rows, counts) = stored(name)
    threshold = float(np.mean(np.unique(rows[:, 1])[-8:-6]))
    wanted = those_of(rows, counts, lambda each: each[each[:, 1] > threshold])
    assert 0 < len(wanted[0]) < len(rows)
    found = list(runner(export(folder, score_threshold=threshold))(feeds).values())
    # An R-CNN gives an image without detections a row that scores 0.
    assert_matches(those_of(*found, lambda each: each[each[:, 1] > 0]), wanted)
    wanted = those_of(rows, counts, lambda each: each[np.argsort(-each[:, 1], kind="stable")[:3]])
    assert_matches(list(runner(export(folder, max_detections=3))(feeds).values()), wanted)


@pytest.mark.parametrize(
    ("controls", "scores"),
    [({}, [0.875]), ({"iou_threshold": 0.6}, [0.875, 0.75]), ({"score_threshold": 0}, [0.875, 0.25])],
)
def test_looser_thresholds_find_more(tmp_path, controls, scores):
    feeds = suppressor(tmp_path, "multiclass_nms", nms_threshold=0.4)
    assert runner(export(tmp_path, **controls))(feeds)["rows"][:, 1].tolist() == scores


def test_matrix_nms_holds_its_lowered_scores_to_the_threshold(tmp_path):
    feeds = suppressor(tmp_path, "matrix_nms", post_threshold=0.1)
    assert runner(export(tmp_path))(feeds)["rows"][:, 1].tolist() == [0.875, 0.375]
    assert runner(export(tmp_path, score_threshold=0.4))(feeds)["rows"][:, 1].tolist() == [0.875]
    model = export(tmp_path, outputs="before-nms")
    rows, _ = described_detections(model, runner(model)(feeds))
    assert rows[:, 1].tolist() == [0.875, 0.375]
    with pytest.raises(UnsupportedError, match="Matrix NMS has none"):
        export(tmp_path, iou_threshold=0.5)


@pytest.mark.parametrize("name", ["cascade_rcnn-1.8", "mask_rcnn-3.0", "picodet_esnet-2.2", "rt_detr-2.6"])
def test_fixed_shapes_are_declared_and_give_paddles_answers(stored, name):
    folder, feeds, expected = stored(name)
    model = export(folder, batch=2, input_size=feeds["image"].shape[2:])
    assert shapes(model.graph.input).items() <= {key: list(feed.shape) for key, feed in feeds.items()}.items()
    assert list(shapes(model.graph.output).values())[1] == [2]
    assert "Loop" not in {node.op_type for node in model.graph.node}
    assert_matches(list(runner(model)(feeds).values()), expected)


def test_a_graph_that_works_at_any_size_takes_another_than_it_declares(stored):
    model = export(stored("yolov3_pruned-2.6")[0], input_size=(64, 96), outputs="before-nms")
    assert shapes(model.graph.input)["image"] == ["batch", 3, 64, 96]
    assert shapes(model.graph.output)["scores"] == ["batch", 5, 3 * (2 * 3 + 4 * 6 + 8 * 12)]


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ([Resize(size=(9, 9))], [Resize(size=(64, 96))]),
        ([Letterbox(size=(9, 9))], [Letterbox(size=(64, 96))]),
        (
            [Resize(size=(9, 9), keep_ratio=True), Pad(size=(9, 9))],
            [Resize(size=(64, 96), keep_ratio=True), Pad(size=(64, 96))],
        ),
        ([ResizeShort(short=800), Pad(multiple=32)], [ResizeShort(short=800), Pad(multiple=32)]),
    ],
)
def test_photos_are_fitted_to_a_fixed_size_in_the_recipes_way(stored, steps, wanted):
    model = export(stored("faceboxes-1.8")[0], recipe=Recipe(steps=steps), input_size=(64, 96))
    assert list(Recipe.load(model).steps) == wanted
    feeds, _ = Detector(model, threads=1).feeder(np.zeros((300, 200, 3), np.uint8))
    assert feeds["image"].shape == (1, 3, 64, 96)


@pytest.mark.parametrize(("batch", "rows"), [(None, "30*batch"), (1, 30), (4, 120)])
def test_padded_rows_are_declared(stored, batch, rows):
    model = export(stored("faceboxes-1.8")[0], padded=True, batch=batch)
    assert list(shapes(model.graph.output).values()) == [[rows, 6], [batch or "batch"]]


def test_padded_rows_are_declared_after_a_loop_over_the_batch(stored):
    model = export(stored("picodet_esnet-2.2")[0], padded=True, max_detections=7)
    assert list(shapes(model.graph.output).values()) == [["7*images", 6], ["images"]]


def test_an_image_with_its_channels_last_is_fixed_too(tmp_path):
    write_model(tmp_path, [op("relu", {"X": "image"}, {"Out": "y"})], {"image": [-1, -1, -1, 3]}, ["y"])
    assert shapes(export(tmp_path, batch=2, input_size=(6, 8)).graph.output) == {"y": [2, 6, 8, 3]}


def test_a_recipe_does_not_free_a_size_that_is_built_in(stored):
    recipe = Recipe(steps=[Resize(size=(64, 256))])  # As many cells as its anchors have.
    model = export(stored("ppyoloe-2.5")[0], recipe=recipe)
    assert shapes(model.graph.input)["image"] == ["batch", 3, 128, 128]


@pytest.mark.parametrize("name", ["faceboxes-1.8", "yolov3_pruned-2.6", "ppyoloe-2.5", "ppyoloe_r-3.3"])
def test_boxes_and_scores_before_nms_lead_to_paddles_detections(stored, name):
    folder, feeds, expected = stored(name)
    model = export(folder, outputs="before-nms")
    assert [item.name for item in model.graph.output] == ["boxes", "scores"]
    assert not [node for node in model.graph.node if "Nms" in node.op_type]
    assert_matches(described_detections(model, runner(model)(feeds)), expected)


@pytest.mark.parametrize("name", ["retinanet-1.8", "mask_rcnn-2.3", "ppyoloe_r-2.6", "rt_detr-3.3"])
def test_split_outputs_hold_paddles_columns(stored, name):
    folder, feeds, expected = stored(name)
    found = runner(export(folder, outputs="split"))(feeds)
    assert list(found) == ["boxes", "scores", "labels", "counts", "masks"][: 2 + len(expected)]
    boxes, scores, labels, *others = found.values()
    assert labels.dtype == np.int64
    assert_matches([np.column_stack([labels, scores, boxes]).astype(np.float32), *others], expected)


def test_split_outputs_count_the_rows_of_a_model_without_counts(stored):
    folder, feeds, (rows,) = stored("ttfnet-1.8")
    assert runner(export(folder, outputs="split"))(feeds)["counts"].tolist() == [len(rows)]


def test_padded_split_outputs_have_an_axis_for_the_images(stored):
    folder, feeds, expected = stored("yolox-2.3")
    model = export(folder, padded=True, outputs="split", batch=2)
    wanted = {"boxes": [2, 40, 4], "scores": [2, 40], "labels": [2, 40], "counts": [2]}
    assert shapes(model.graph.output) == wanted
    assert_matches(described_detections(model, runner(model)(feeds)), expected)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("outputs", ["split", "before-nms"])
@pytest.mark.parametrize("name", ["demo", "faceboxes-1.8"])  # In the photo's pixels, and in fractions.
def test_photos_give_the_same_detections_in_every_form(stored, name, outputs, padded):
    folder = DEMO if name == "demo" else stored(name)[0]
    recipe = None if name == "demo" else Recipe(steps=[Letterbox(size=(64, 96))])
    model = export(folder, padded, recipe, outputs=outputs, max_detections=4)

    def found(model):
        detections = Detector(model, threads=1)(DEMO / "photo.jpg", threshold=0)
        return np.array([(each.class_id, each.score, *each.box) for each in detections])

    wanted = found(export(folder, recipe=recipe, max_detections=4))
    assert len(wanted) == 4
    assert_matches(found(model), wanted)
    assert_matches(found(with_preprocessing(model)), wanted)


def test_a_tensor_inside_the_graph_gives_up_an_outputs_name(tmp_path):
    ops = [
        op("relu", {"X": "corners"}, {"Out": "scores"}),
        op("relu", {"X": "chances"}, {"Out": "boxes"}),
        op(
            "multiclass_nms",
            {"BBoxes": "scores", "Scores": "boxes"},
            {"Out": "labels"},
            score_threshold=0.5,
            nms_top_k=9,
            keep_top_k=9,
            background_label=-1,
        ),
    ]
    write_model(tmp_path, ops, {"corners": [1, 1, 4], "chances": [1, 1, 1]}, ["labels"])
    feeds = {"corners": np.float32([[[1, 2, 3, 4]]]), "chances": np.float32([[[0.75]]])}
    for outputs in ("split", "before-nms"):
        found = runner(export(tmp_path, outputs=outputs))(feeds)
        assert (found["boxes"].ravel().tolist(), found["scores"].item()) == ([1, 2, 3, 4], 0.75)


def test_an_input_keeps_its_name(tmp_path):
    suppressor(tmp_path, "multiclass_nms", boxes="boxes")
    with pytest.raises(UnsupportedError, match="cannot be called 'boxes'"):
        export(tmp_path, outputs="split")


@pytest.mark.parametrize(
    ("name", "controls", "cause"),
    [
        ("ttfnet-1.8", {"max_detections": 5}, "it has no NMS op"),
        ("ttfnet-1.8", {"outputs": "before-nms"}, "it has no NMS op"),
        ("retinanet-1.8", {"score_threshold": 0.01}, "drops scores below 0.05"),
        ("retinanet-1.8", {"outputs": "before-nms"}, "goes on to change the detections"),
        ("faster_rcnn_roi_pool-1.8", {"outputs": "before-nms"}, "it has two stages"),
        ("solov2-2.1", {"outputs": "split"}, "no boxes"),
        ("ttfnet-1.8", {"batch": 2}, "cannot take batches of 2"),
        ("yolov3_pruned-2.6", {"input_size": (100, 100)}, "multiples of its largest stride"),
        # Its anchors are built in. The first size has as many cells, and the second those of six images.
        ("ppyoloe-2.5", {"input_size": (64, 256)}, r"takes only \(128, 128\)"),
        ("ppyoloe-2.5", {"input_size": (256, 384)}, r"takes only \(128, 128\)"),
    ],
)
def test_what_a_model_cannot_do_is_refused(stored, name, controls, cause):
    with pytest.raises(UnsupportedError, match=cause):
        export(stored(name)[0], **controls)


def test_a_size_that_the_recipes_padding_would_pass_is_refused():
    with pytest.raises(UnsupportedError, match="pads each side to a multiple of 32"):
        export(DEMO, recipe=Recipe(steps=[ResizeShort(short=99), Pad(multiple=32)]), input_size=(100, 128))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("score_threshold", float("nan")),
        ("iou_threshold", 45),
        ("iou_threshold", "0.5"),
        ("max_detections", 0),
        ("batch", 1.5),
        ("batch", 10**9),
        ("input_size", 640),
        ("input_size", (640, 0)),
        ("outputs", "raw"),
    ],
)
def test_a_value_out_of_range_is_refused(name, value):
    with pytest.raises(DetopsError, match=f"{name} must be"):
        ExportControls(**{name: value})
