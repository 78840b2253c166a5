import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from pycocotools import mask as coco_mask

from ort_detops import DetopsError
from ort_detops.photos import Detection
from ort_detops.photos.parquet import parquet_rows
from ort_detops.photos.results import CocoResults, coco_box, record, run_lengths


def detection(class_id=0, **fields):
    return Detection(label="cat", class_id=class_id, score=0.5, box=(1, 2, 4, 8), **fields)


def ids(photos, labels, class_id, annotations=None):
    results = CocoResults([Path(photo) for photo in photos], labels, annotations)
    for photo in photos:
        results.add(Path(photo), [record(Path(photo), detection(class_id))])
    return [(entry["image_id"], entry["category_id"]) for entry in results.entries]


@pytest.fixture
def annotations(tmp_path):
    images = [
        {"id": 7, "file_name": "a/x.jpg"},
        {"id": 8, "file_name": "b\\x.jpg"},
        {"id": 9, "file_name": "y.jpg"},
    ]
    path = tmp_path / "instances.json"
    path.write_text(json.dumps({"images": images, "categories": [{"id": 5, "name": "dog"}]}), "utf-8-sig")
    return path


@given(st.lists(st.integers(0, 3000), max_size=12))
def test_run_lengths_are_those_of_pycocotools(edges):
    mask = (np.searchsorted(sorted(edges), np.arange(3000), side="right") % 2).reshape(60, 50).T
    wanted = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    assert run_lengths(mask == 1) == {"size": [50, 60], "counts": wanted["counts"].decode()}


def test_record_has_extra_keys_only_where_the_model_gives_more():
    assert record(Path("a.jpg"), detection()) == {
        "image": "a.jpg",
        "label": "cat",
        "class_id": 0,
        "score": 0.5,
        "box": [1, 2, 4, 8],
    }
    assert record(Path("a.jpg"), detection(corners=((1, 2),) * 4))["corners"] == [[1, 2]] * 4
    assert record(Path("a.jpg"), detection(mask=np.ones((1, 2), bool)))["mask"] == {
        "size": [1, 2],
        "counts": "02",
    }


def test_ids_without_annotations():
    assert ids(["0042.jpg", "7.png"], ["cat", "dog"], 1) == [(42, 1), (7, 1)]
    assert ids(["7.jpg", "07.png"], [], 3) == [(1, 3), (2, 3)]
    coco = ["person", *["other"] * 78, "toothbrush"]
    assert ids(["a.jpg"], coco, 79) == ids(["a.jpg"], ["background", *coco], 80) == [(1, 90)]


def test_ids_from_annotations(annotations):
    assert ids(["val/b/x.jpg", "val/a/x.jpg", "val/y.jpg"], ["cat", "dog"], 1, annotations) == [
        (8, 5),
        (7, 5),
        (9, 5),
    ]
    assert ids(["y.jpg"], ["cat", "dog"], 0, annotations) == [(9, 6)]


@pytest.mark.parametrize(
    ("photos", "labels", "message"),
    [
        (["c/x.jpg"], ["dog"], "2 images named x.jpg"),
        (["z.jpg"], ["dog"], "0 images named z.jpg"),
        (["a/y.jpg", "b/y.jpg"], ["dog"], "both match image 9"),
        (["y.jpg"], ["cat"], "none of the model's labels"),
        (["y.jpg"], [], "--labels"),
    ],
)
def test_ids_are_never_guessed(annotations, photos, labels, message):
    with pytest.raises(DetopsError, match=message):
        ids(photos, labels, 0, annotations)


def test_names_match_despite_spaces_and_split_accents_and_others_are_listed(tmp_path):
    path = tmp_path / "typed.json"
    image, category = {"id": 7, "file_name": "cafe\u0301.jpg"}, {"id": 3, "name": " kite "}
    path.write_text(json.dumps({"images": [image], "categories": [category]}))
    assert ids(["caf\u00e9.jpg"], ["kite"], 0, path) == [(7, 3)]
    assert CocoResults([], ["background", "kite", "boat"], path).unlisted == ["boat"]


def test_an_inclusive_box_is_a_pixel_larger_in_coco():
    assert coco_box(record(Path("a.jpg"), detection())) == [1, 2, 3, 6]
    assert coco_box(record(Path("a.jpg"), detection(inclusive=True))) == [1, 2, 4, 7]


def test_extras_reach_the_record_and_parquet(tmp_path):
    extras = {"order": 2.0, "embedding": [0.5, -1.0]}
    rows = [record(Path("a.jpg"), each) for each in (detection(extras=extras, inclusive=True), detection())]
    assert rows[0]["extras"] == extras and "extras" not in rows[1]
    with parquet_rows(tmp_path / "found.parquet") as add:
        add(rows)
    column = parquet.read_table(tmp_path / "found.parquet")["extras"].to_pylist()
    assert column == [[("order", [2.0]), ("embedding", [0.5, -1.0])], None]
