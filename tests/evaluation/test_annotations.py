"""One small data set, laid out as each labelling tool saves it."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from ort_detops.evaluation.annotations import AnnotationError, read_annotations
from ort_detops.evaluation.annotations.pairing import pair
from ort_detops.evaluation.masks import checked_run_lengths
from ort_detops.evaluation.placing import placed
from ort_detops.evaluation.truth import photos_to_score
from ort_detops.photos.loading import find_photos, load_photo, photo_shape

PHOTO = object()  # In a layout: a photo of 200 x 100.
EXPECTED = {"a": [("kite", (20, 10, 40, 30))], "b": [("hot air", (100, 50, 50, 20))]}
YOLO_A, YOLO_B = "1 0.2 0.25 0.2 0.3\n", "0 0.625 0.6 0.25 0.2\n"
NAMES = "hot air\nkite\n"


def voc(name, corners, filename="stale.jpg", size=(200, 100), more=""):
    box = "".join(f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return (
        f"<annotation><filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height>"
        f"</size><object>{more}<name>{name}</name><bndbox>{box}</bndbox></object></annotation>"
    )


VOC_A, VOC_B = voc("kite", (20, 10, 60, 40)), voc("hot air", (100, 50, 150, 70))


def coco(names=("a.jpg", "b.jpg"), size=(200, 100), first=None, **changes):
    document = {
        "images": [
            {"id": n, "file_name": f, "width": size[0], "height": size[1]} for n, f in enumerate(names)
        ],
        "categories": [{"id": 0, "name": "things"}, {"id": 90, "name": "kite"}, {"id": 4, "name": "hot air"}],
        "annotations": [
            {"id": 0, "image_id": 0, "category_id": 90, "bbox": [20, 10, 40, 30], **(first or {})},
            {"id": 0, "image_id": 1, "category_id": 4, "bbox": [100, 50, 50, 20], "segmentation": []},
        ],
    }
    return json.dumps(document | changes)


def labelme(*shapes):
    fields = ("label", "shape_type", "points", "group_id")
    entries = [dict(zip(fields, shape, strict=False)) for shape in shapes]
    return json.dumps(
        {"shapes": entries, "imagePath": "..\\stale.jpg", "imageWidth": 200, "imageHeight": 100}
    )


def with_labelme(*shapes):
    other = labelme(("hot air", "rectangle", [[100, 50], [150, 70]]))
    return ".", ".", {**photos("."), "a.json": labelme(*shapes), "b.json": other}


def photos(folder, suffix=".jpg"):
    return {f"{folder}/a{suffix}": PHOTO, f"{folder}/b{suffix}": PHOTO}


def labels(folder, suffix):
    a, b = (VOC_A, VOC_B) if suffix == ".xml" else (YOLO_A, YOLO_B)
    return {f"{folder}/a{suffix}": a, f"{folder}/b{suffix}": b}


def other_split(images, folder):
    return {
        f"{images}/a.jpg": PHOTO,
        f"{images}/c.jpg": PHOTO,
        f"{folder}/a.txt": YOLO_B,
        f"{folder}/c.txt": YOLO_B,
    }


def with_coco(**arguments):
    return "in", "x.json", {**photos("in"), "x.json": coco(**arguments)}


def with_voc(text):
    return "in", "x", {**photos("in"), **labels("x", ".xml"), "x/a.xml": text}


def with_yolo(text=YOLO_A, names=None):
    return (
        "in",
        "x",
        {**photos("in"), **labels("x", ".txt"), "x/a.txt": text, **(names or {"x/classes.txt": NAMES})},
    )


PADDLEX = {**photos("JPEGImages"), **labels("Annotations", ".xml"), "labels.txt": NAMES}
UNLISTED = {"JPEGImages/c.jpg": PHOTO, "Annotations/c.xml": VOC_A}
ULTRALYTICS = {
    **photos("images/val"),
    **labels("labels/val", ".txt"),
    **other_split("images/train", "labels/train"),
}
ROBOFLOW = {
    **photos("valid/images"),
    **labels("valid/labels", ".txt"),
    **other_split("train/images", "train/labels"),
    "README.roboflow.txt": "About",
    "data.yaml": "train: ../train/images\nval: ../valid/images\n\nnc: 2\nnames: ['hot air', 'kite']",
}
DARKNET = {**photos("obj_train_data"), **labels("obj_train_data", ".txt"), "obj.names": NAMES}
LAYOUTS = {
    "COCO with ids from 0 and a parent category": with_coco(),
    "COCO, by its folder": (".", ".", {**photos("."), "_annotations.coco.json": coco()}),
    "COCO with a photo's name": (".", "a.json", {**photos("."), "a.json": coco()}),
    "COCO with a photo's name, by its folder": (".", ".", {**photos("."), "a.json": coco()}),
    "Label Studio's COCO": with_coco(
        names=("..\\media\\upload\\4\\0a1b2c3d-a.jpg", "/data/upload/5/deadbeef-b.jpg")
    ),
    "COCO with another case and suffix": with_coco(names=("A.JPG", "b.png")),
    "COCO with numbers as text": with_coco(first={"image_id": "0", "category_id": 90.0, "iscrowd": "0"}),
    "COCO with a box dragged backwards": with_coco(first={"bbox": [60, 40, -40, -30], "area": 0}),
    "COCO with only a polygon": with_coco(first={"bbox": [], "segmentation": [[20, 10, 60, 10, 60, 40]]}),
    "COCO with a two-corner polygon": with_coco(first={"bbox": None, "segmentation": [[20, 10, 60, 40]]}),
    "COCO without sizes": with_coco(size=(None, None)),
    "labelme's COCO": (
        ".",
        "annotations.json",
        {
            **photos("JPEGImages"),
            **photos("Visualization"),
            "annotations.json": coco(("JPEGImages/a.jpg", "JPEGImages/b.jpg")),
        },
    ),
    "labelme's rectangle, dragged backwards": with_labelme(("kite", "rectangle", [[60, 40], [20, 10]])),
    "labelme's polygons of one group, and shapes that are no objects": with_labelme(
        ("kite", "polygon", [[20, 10], [30, 10], [30, 20]], 0),
        ("kite", "point", [[99, 99]], 0),
        ("__ignore__", "polygon", [[0, 0], [9, 0], [9, 9]]),
        ("kite", None, [[50, 30], [60, 30], [60, 40]], 0),
    ),
    "labelme's circles": with_labelme(
        ("kite", "circle", [[35, 25], [44, 37]], 1), ("kite", "circle", [[55, 25], [55, 30]], 1)
    ),
    "labelImg's VOC": (".", ".", {**photos("."), **labels(".", ".xml")}),
    "VOC without a size": with_voc(voc("kite", (20, 10, 60, 40), size=(0, 0))),
    "VOC with corners swapped": with_voc(voc("\n kite ", ("60.0", 40, 20, 10))),
    "VOC in capitals": with_voc(VOC_A.replace("object", "Object").replace("bndbox", "BndBox")),
    "VOC with parts": with_voc(
        voc("kite", (20, 10, 60, 40), more="<part><name>tail</name><bndbox><xmin>1</xmin></bndbox></part>")
    ),
    "VOC named otherwise": (
        "in",
        "x",
        {**photos("in"), "x/1.xml": VOC_B.replace("stale", "b"), "x/2.xml": VOC_A.replace("stale", "a")},
    ),
    "PaddleX's list": (
        "JPEGImages",
        "val_list.txt",
        {
            **PADDLEX,
            **UNLISTED,
            "val_list.txt": "JPEGImages\\a.jpg Annotations\\a.xml\n\n"
            "./JPEGImages/b.jpg\t./Annotations/b.xml \n",
        },
    ),
    "a list with spaces": (
        "my set",
        "val.txt",
        {
            **photos("my set"),
            **labels("my set", ".xml"),
            "val.txt": "my set/a.jpg my set/a.xml\nmy set/b.jpg my set/b.xml",
        },
    ),
    "PaddleX's folder": (".", ".", PADDLEX),
    "VOC's ImageSets": (
        ".",
        "ImageSets/Main/val.txt",
        {**PADDLEX, **UNLISTED, "ImageSets/Main/val.txt": "a\nb\n"},
    ),
    "labelImg's YOLO": (".", ".", {**photos("."), **labels(".", ".txt"), "classes.txt": NAMES}),
    "Label Studio's YOLO": (
        "images",
        "classes.txt",
        {**photos("images"), **labels("labels", ".txt"), "classes.txt": NAMES, "notes.json": "{}"},
    ),
    "Ultralytics, by its data.yaml": (
        ".",
        "data.yaml",
        {**ULTRALYTICS, "data.yaml": "path: /elsewhere\nval: images/val\nnames:\n  1: kite\n  0: hot air"},
    ),
    **{
        f"Ultralytics, with a val of {val}": (
            ".",
            "data.yaml",
            {
                **ULTRALYTICS,
                "val.txt": "./images/val/a.jpg\n./images/val/b.jpg",
                "data.yaml": f"val: {val}\nnames: [hot air, kite]",
            },
        )
        for val in ("/content/set/images/val/", "D:\\set\\images\\val", "[../set/images/val]", "/set/val.txt")
    },
    "Ultralytics, by its labels": (
        "images",
        "labels/val",
        {**ULTRALYTICS, "set.yml": "names: [hot air, kite]"},
    ),
    "Ultralytics, with settings elsewhere": (
        "images/val",
        "config/set.yaml",
        {**ULTRALYTICS, "config/set.yaml": "names: [hot air, kite]"},
    ),
    "Roboflow's YOLO": (".", "data.yaml", ROBOFLOW),
    "Roboflow's YOLO, by its folder": ("valid", ".", ROBOFLOW),
    "CVAT's YOLO 1.1": (
        ".",
        "train.txt",
        {**DARKNET, "train.txt": "data/obj_train_data/a.jpg\ndata/obj_train_data/b.jpg"},
    ),
    "YOLO with old line ends": with_yolo(names={"data.yaml": b"nc: 2\rnames: [hot air, kite]\r"}),
    "YOLO with a polygon": with_yolo("1 0.1 0.1 0.3 0.1 0.3 0.4"),
    "YOLO with a track's id": with_yolo("\n1.0\t0.2 .25 2e-1 0.3 17 \n\n"),
    "YOLO with keypoints": with_yolo(
        "1 0.2 0.25 0.2 0.3 0.9 0.9 2 0.8 0.8 2",
        {"data.yaml": "kpt_shape: [2, 3]\nnames: [hot air, kite]"},
    ),
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(photo_folder, source, files, as_on_windows=False, unlabelled=None, encoding=None):
    """Each photo's objects in its own pixels, and the notes."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if content is PHOTO:
            Image.new("RGB", (200, 100)).save(name)
        elif isinstance(content, bytes):
            Path(name).write_bytes(content)
        else:
            Path(name).write_text(content, *(("utf-8-sig", None, "\r\n") if as_on_windows else ("utf-8",)))
    found = find_photos(Path(photo_folder))
    annotations = read_annotations(Path(source), found, encoding=encoding)
    notes = annotations.notes
    labelled = photos_to_score(annotations, found, unlabelled, notes.append)
    return placed(labelled, {photo: photo_shape(photo) for photo in labelled}, notes.append), "\n".join(notes)


@pytest.mark.parametrize("as_on_windows", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_objects(layout, as_on_windows):
    objects, _ = read(*LAYOUTS[layout], as_on_windows)
    assert [
        (photo.stem, [(each.category, tuple(np.round(each.box, 6))) for each in found])
        for photo, found in objects.items()
    ] == list(EXPECTED.items())


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (with_coco(names=("c.jpg", "d.jpg")), "labels for none of the photos"),
        (with_coco(names=("a.jpg", "a.jpg")), "both fit in/a.jpg"),
        (with_coco(size=(400, 200)), "a photo of 400 x 200, but in/a.jpg is 200 x 100"),
        (with_coco(size=(100, 200)), "resized or turned"),
        (with_coco(first={"image_id": 9}), "annotations.0: no image has id 9"),
        (with_coco(first={"category_id": 1}), "no category has id 1"),
        (with_coco(first={"bbox": [1, 2, 3]}), "bbox has 3 numbers"),
        (with_coco(first={"bbox": [1, 2, 3, float("nan")]}), "annotations.0.bbox.3"),
        (with_coco(first={"segmentation": {"size": [100, 200], "counts": [5, 5]}}), "don't add up"),
        (with_coco(first={"segmentation": {"size": [2, 5], "counts": [5, 5]}}), "is 5 x 2, not 200 x 100"),
        (with_coco(first={"segmentation": [[0, 0, 1e9, 0, 5, 5]]}), "far outside"),
        (with_coco(images=[{"id": 0, "file_name": "a.jpg"}] * 2), "2 images have id 0"),
        (with_coco(categories=[{"id": 4, "name": "a"}, {"id": 4, "name": "b"}]), "both have id 4"),
        (with_coco(annotations=[{"image_id": 0, "category_id": 4, "bbox": [0.1] * 4}]), "not fractions"),
        ((".", "x.json", {**photos("p"), **photos("q"), "x.json": coco()}), "p/a.jpg and q/a.jpg both fit"),
        ((".", "c.json", {**photos("."), "c.json": labelme()}), "none of the photos has its name"),
        (with_labelme(("kite", "polygon", [])), "a.json is not labelme's JSON: shapes.0.points"),
        (
            (".", "x.json", {**photos("."), "x.json": coco().encode("utf-16")}),
            "not UTF-8 text: name its encoding",
        ),
        ((".", ".", {**photos("."), **labels(".", ".xml"), **labels(".", ".txt")}), "--format"),
        (with_labelme((" ", "rectangle", [[1, 2], [3, 4]])), "a.json has an object whose class has an empty"),
        (with_voc(VOC_A[:-5]), "a.xml is not well-formed"),
        (with_voc("<annotations/>"), "not VOC's"),
        (with_voc(voc("kite", ("20,5", 10, 60, 40))), "a.xml, object 1: bndbox/xmin must be a number"),
        ((".", "x.txt", {**PADDLEX, "x.txt": "JPEGImages/a.jpg Annotations/z.xml"}), "line 1: there is no"),
        (with_yolo("1 40 25 40 30"), "a.txt, line 1: coordinates must be fractions"),
        (with_yolo("1 0,2 0,25 0,2 0,3"), "decimal points"),
        (with_yolo("2 0.2 0.25 0.2 0.3"), "has no name for class 2"),
        (with_yolo(names={"x/classes.txt": "hot air\n\nkite"}), "line 2 is blank"),
        (with_yolo(names={"data.yaml": "nc: 3\nnames: [a, b]"}), "2 names, but its `nc` is 3"),
        (
            with_yolo(names={"data.yaml": "names: [a, b]", "classes.txt": "b\na"}),
            "name the classes differently",
        ),
        *(
            (
                (folder, "data.yaml", {**ULTRALYTICS, "data.yaml": f"val: {val}\nnames: [a, b]"}),
                "in the `val` of",
            )
            for folder, val in ((".", "/set/valid/images"), (".", "test"), ("images/val", "/set/val.txt"))
        ),
        (("images/test", ".", {**ULTRALYTICS, **photos("images/test")}), "no .xml, .txt or .json file named"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(layout, message):
    with pytest.raises(AnnotationError, match=message):
        read(*layout)


def test_photos_without_labels_and_labels_without_photos_are_reported():
    folder, source, files = with_yolo()
    files |= {"in/c.jpg": PHOTO, "x/d.txt": YOLO_A}
    objects, notes = read(folder, source, files)
    assert objects[Path("in/c.jpg")] == []
    assert "no objects (1): in/c.jpg" in notes and "without a photo are left out (1): x/d.txt" in notes
    objects, notes = read(folder, source, files, unlabelled="skip")
    assert len(objects) == 2 and "left out (1): in/c.jpg" in notes


@pytest.mark.parametrize("source", ["valid.txt", "data.yaml"])
def test_a_list_reports_the_photos_that_it_lacks_and_not_the_other_splits(source):
    lists = {
        "valid.txt": "obj_train_data/a.jpg\nobj_train_data/z.jpg",
        "data.yaml": "val: valid.txt\nnames: [hot air, kite]",
    }
    objects, notes = read(".", source, DARKNET | lists)
    assert len(objects) == 1 and "without a photo are left out (1): obj_train_data/z.jpg" in notes


def test_one_folder_outside_val_is_scored_with_a_note():
    objects, notes = read("train/images", "data.yaml", ROBOFLOW)
    assert len(objects) == 2 and "so all that were given are scored" in notes


def test_a_photo_without_labels_takes_none_from_a_namesake():
    found = [Path("day/1.jpg"), Path("day/2.jpg")]
    assert pair(found, ["night/1.jpg", "night/2.jpg", "day/1.jpg"], Path()) == {found[0]: 2}


def test_labelmes_shapes_without_a_group_are_objects_of_their_own():
    outline = [[20, 10], [30, 10], [30, 20]]
    shapes = (
        ("kite", "polygon", outline),
        ("kite", "rectangle", outline[::2]),
        ("kite", "polygon", outline, 1),
    )
    objects, _ = read(*with_labelme(*shapes))
    polygon = [[20, 10, 30, 10, 30, 20]]
    assert [each.mask for each in objects[Path("a.jpg")]] == [polygon, None, polygon]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
@pytest.mark.parametrize(
    "layout",
    ["COCO, by its folder", "PaddleX's list", "labelImg's YOLO", "Roboflow's YOLO", "labelme's circles"],
)
def test_another_encoding_is_read_once_it_is_named(layout, encoding):
    folder, source, files = LAYOUTS[layout]
    files = {
        name: text if text is PHOTO else text.replace("kite", "风筝").encode(encoding)
        for name, text in files.items()
    }
    with pytest.raises(AnnotationError, match="--encoding"):
        read(folder, source, files)
    objects, _ = read(folder, source, files, encoding=encoding)
    assert [found[0].category for found in objects.values()] == ["风筝", "hot air"]


@pytest.mark.parametrize("encoding", ["GBK", "UTF-16", "utf-8"])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding):
    text = f"<?xml version='1.0' encoding='{encoding}'?>" + VOC_A.replace("kite", "风筝")
    objects, _ = read(*with_voc(text.encode(encoding)))
    assert objects[Path("in/a.jpg")][0].category == "风筝"


def test_class_names_stay_text():
    objects, _ = read(*with_yolo(names={"data.yaml": "names: [007, no]"}))
    assert [found[0].category for found in objects.values()] == ["no", "007"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_of_the_stored_pixels_turn_with_the_photo(orientation):
    stored = np.zeros((100, 200), np.uint8)
    stored[10:40, 20:60] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save("a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("a.png"))
    mask = coco_mask.encode(np.asfortranarray(stored // 255))
    first = {"segmentation": {"size": mask["size"], "counts": mask["counts"].decode()}}
    objects, notes = read(".", "x.json", {"x.json": coco(("a.png", "b.png"), first=first)})
    (found,) = objects[Path("a.png")]
    x1, y1, x2, y2 = upright.getbbox()
    assert found.box == (x1, y1, x2 - x1, y2 - y1) and "turned with it" in notes
    np.testing.assert_array_equal(coco_mask.decode(found.mask) * 255, upright)

    objects, notes = read(".", "x.json", {"x.json": coco(("a.png", "b.png"), size=(100, 200))})
    assert objects[Path("a.png")][0].box == (20, 10, 40, 30) and "EXIF" not in notes


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp"])
def test_a_photos_shape_is_that_of_its_pixels(suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (20, 10)).save(f"a{suffix}", exif=exif)
    assert photo_shape(Path(f"a{suffix}")).size == load_photo(f"a{suffix}").shape[1::-1] == (10, 20)


@given(st.lists(st.integers(0, 3000), max_size=12))
def test_sound_run_lengths_pass_the_check_unchanged(edges):
    pixels = (np.searchsorted(sorted(edges), np.arange(3000), side="right") % 2).reshape(60, 50).T
    mask = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    assert checked_run_lengths((50, 60), mask["counts"].decode()) == mask
