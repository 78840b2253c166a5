import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ort_detops.evaluation import Evaluation
from ort_detops.evaluation.annotations import AnnotationError, read_annotations
from ort_detops.evaluation.annotations.labelled import LabelledObject
from ort_detops.evaluation.classes import categories_of_labels, names_for_numbers
from ort_detops.evaluation.differences import difference
from ort_detops.evaluation.scoring import score
from ort_detops.photos.results import CocoResults, run_lengths

SIDE, LABELS, IDS = 256, ["cat", "dog", "eel"], [7, 2, 40]
PHOTO = Path("0.jpg")


def found(box, score, label="cat"):
    return {"label": label, "score": score, "box": list(box)}


def triangle(x, y, side):
    rows, columns = np.mgrid[:SIDE, :SIDE]
    return run_lengths((columns >= x) & (rows >= y) & (columns - x + rows - y < side))


@pytest.mark.parametrize(("kind", "iou_type"), [("boxes", "bbox"), ("masks", "segm")])
def test_every_figure_is_that_of_pycocotools_on_the_coco_results(tmp_path, kind, iou_type):
    random = np.random.default_rng(0)
    photos = [Path(f"{number}.jpg") for number in range(8)]
    objects, detections = [], {photo: [] for photo in photos}
    for number in range(1, 61):
        image, class_id, (x, y) = number % 7, number % 3, random.integers(0, 90, 2).tolist()
        side = int(random.choice([20, 40, 110, 160]))  # The box of 40 is medium, and its mask small.
        is_crowd = number % 10 == 0
        outline = triangle(x, y, side) if is_crowd else [[x, y, x + side, y, x, y + side]]
        ids = {"id": number, "image_id": image, "category_id": IDS[class_id], "iscrowd": int(is_crowd)}
        objects.append({**ids, "bbox": [x, y, side, side], "area": side * side / 2, "segmentation": outline})
        for photo in (photos[image], photos[random.integers(8)]):
            x, y = x + int(random.integers(4)), y + int(random.integers(4))
            record = found((x, y, x + side, y + side), random.random(), LABELS[class_id])
            detections[photo].append(record | {"class_id": class_id, "mask": triangle(x, y, side)})
    path = tmp_path / "truth.json"
    images = [
        {"id": n, "file_name": str(photo), "width": SIDE, "height": SIDE} for n, photo in enumerate(photos)
    ]
    categories = [{"id": number, "name": name} for number, name in zip(IDS, LABELS, strict=True)]
    path.write_text(
        json.dumps({"info": {}, "images": images, "categories": categories, "annotations": objects})
    )

    results = CocoResults(photos, LABELS, path)
    entry = results.entry if kind == "masks" else results.box_entry
    reference = COCO(path)
    entries = [entry(photo, each) for photo in photos for each in detections[photo]]
    scorer = COCOeval(reference, reference.loadRes(entries), iou_type)
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()

    truth = {photo: each.objects for photo, each in read_annotations(path, photos).photos.items()}
    scores = score(truth, detections, dict.fromkeys(photos, (SIDE, SIDE)), kind)
    assert 0.05 < scorer.stats.min() < scorer.stats.max() < 1.01
    np.testing.assert_allclose(list(scores.figures.values()), scorer.stats, atol=1e-12)
    assert scores.classes["dog"].ap == pytest.approx(scorer.eval["precision"][:, :, 0, 0, 2].mean())


def test_a_difficult_object_is_neither_missed_nor_a_false_alarm_nor_a_crowd():
    truth = {
        PHOTO: [
            LabelledObject("cat", (0, 0, 10, 10)),
            LabelledObject("cat", (50, 50, 40, 40), is_difficult=True),
        ]
    }

    def ap(*others):
        return score(truth, {PHOTO: [*others, found((0, 0, 10, 10), 0.5)]}, {PHOTO: (99, 99)}, "boxes").ap

    assert ap() == ap(found((50, 50, 90, 90), 0.9)) == pytest.approx(1)
    assert ap(found((50, 50, 55, 55), 0.9)) == pytest.approx(0.5)


def test_a_model_that_finds_nothing_scores_zero():
    scores = score({PHOTO: [LabelledObject("cat", (0, 0, 10, 10))]}, {PHOTO: []}, {PHOTO: (99, 99)}, "boxes")
    assert scores.figures["ap"] == 0 and scores.figures["ap_large"] is None


def test_classes_pair_by_name_and_every_liberty_is_noted():
    notes = []
    paired = categories_of_labels(
        ["Hot_Dog", "cat", "motorbike"], ["motorcycle", "hot dog", "cat"], "m", notes.append
    )
    assert paired == {"cat": "cat", "hot dog": "Hot_Dog"}
    assert "Hot_Dog with hot dog" in notes[0]
    assert "no label for motorbike, so their AP is 0. Its other labels are motorcycle" in notes[1]
    for labels, message in ((["a", "b"], "no label for 0, cat"), ([], "--labels")):
        with pytest.raises(AnnotationError, match=message):
            categories_of_labels(["cat", "0"], labels, "m", notes.append)


def test_class_numbers_skip_the_background():
    assert names_for_numbers(["0"], ["background", "face"]) == {"0": "face"}
    with pytest.raises(AnnotationError, match="has 1 classes"):
        names_for_numbers(["1"], ["background", "face"])


def test_a_photos_difference_counts_what_reaches_the_threshold():
    a, b, c = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10)
    before = [found(a, 0.9), found(b, 0.6), found(c, 0.1), found((5, 5, 5, 5), 0.7, "dot")]
    after = [found((0, 0, 10, 8), 0.8), found(b, 0.4), found(b, 0.7, "dog"), before[3]]
    result = difference(PHOTO, before, after, 0.5)
    assert (result.shared, result.lost, result.gained) == (2, 1, 1)
    assert result.distance == pytest.approx(0.1 + 0.8 * 0.2 + 0.2 + 0.7)
    assert difference(PHOTO, before, before, 0.5).distance == 0


@pytest.mark.parametrize(
    ("after", "agreement"),
    [
        ([found((0, 0, 10, 10), 0.8)], 1),
        ([found((0, 0, 10, 10), 0.4)], 0.5),
        ([found((0, 0, 10, 6), 0.8)], 0.6),
        ([found((0, 0, 10, 10), 0.8), found((0, 0, 10, 10), 0.8, "dog")], 0.5),
        ([found((0, 0, 10, 10), 0.8, "dog")], 0),
        ([], 0),
    ],
)
def test_agreement_falls_with_a_score_a_box_a_label_and_an_extra_detection(after, agreement):
    differences = [difference(PHOTO, [found((0, 0, 10, 10), 0.8)], after, 0.5)]
    assert Evaluation({}, {}, False, 1, differences, {}, []).agreement == pytest.approx(agreement)


def test_a_mask_that_only_one_side_has_is_a_difference():
    bare = found((0, 0, 10, 10), 0.8)
    masked = bare | {"mask": run_lengths(np.ones((10, 10), bool))}
    for before, after, shared in ((masked, masked, 1), (masked, bare, 0), (bare, masked, 0)):
        result = difference(PHOTO, [before], [after], 0.5)
        assert (result.shared, result.distance) == (shared, 0 if shared else result.greatest_distance)
