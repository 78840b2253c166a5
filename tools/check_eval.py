"""Checks `ort-detops eval` on a trained model: against pycocotools, and across the formats of labels.

It also holds the model's float16 and int8 copies to the AP that they may lose.

python -m tools.check_eval PADDLE_MODEL PHOTOS COCO_FILE EXPECTED_AP
"""

import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ort_detops.files import scratch_folder

_TOLERANCE = 1e-6  # YOLO's fractions round the boxes' last bits.
_MAX_DROPS = {"--fp16": 0.002, "--int8": 0.02}
_ONE_THREAD = ("--threads", 1)  # CI runs other steps beside this one.


def command(*arguments: object) -> None:
    line = [sys.executable, "-m", "ort_detops.cli", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)


def pycocotools_ap(coco_file: Path, results: Path) -> float:
    with redirect_stdout(io.StringIO()):
        truth = COCO(coco_file)
        scorer = COCOeval(truth, truth.loadRes(str(results)), "bbox")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return float(scorer.stats[0])


def save_as_voc_and_yolo(coco_file: Path, voc: Path, yolo: Path) -> None:
    """YOLO's classes are numbered alphabetically, so that pairing them by position would show."""
    coco = json.loads(coco_file.read_text("utf-8"))
    names = {category["id"]: category["name"] for category in coco["categories"]}
    classes = sorted(names.values())
    voc.mkdir()
    yolo.mkdir()
    (yolo / "classes.txt").write_text("\n".join(classes), "utf-8")
    for image in coco["images"]:
        root, lines = ElementTree.Element("annotation"), []
        for each in (each for each in coco["annotations"] if each["image_id"] == image["id"]):
            name, (x, y, width, height) = names[each["category_id"]], each["bbox"]
            element = ElementTree.SubElement(root, "object")
            ElementTree.SubElement(element, "name").text = name
            box = ElementTree.SubElement(element, "bndbox")
            for tag, value in {"xmin": x, "ymin": y, "xmax": x + width, "ymax": y + height}.items():
                ElementTree.SubElement(box, tag).text = str(value)
            across, down = image["width"], image["height"]
            fractions = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
            lines.append(" ".join(map(str, (classes.index(name), *fractions))))
        stem = Path(image["file_name"]).stem
        ElementTree.ElementTree(root).write(voc / f"{stem}.xml", "utf-8")
        (yolo / f"{stem}.txt").write_text("\n".join(lines))


def check_smaller_copies(paddle_model: str, model: Path, photos: str, coco_file: Path) -> None:
    copy = model.with_name("copy.onnx")
    for flag, drop in _MAX_DROPS.items():
        command("export", paddle_model, "-o", copy, flag, *([photos] if flag == "--int8" else []))
        gate = ("--annotations", coco_file, "--baseline", model, "--max-drop", drop)
        command("eval", copy, photos, *_ONE_THREAD, *gate)
        print(f"{flag}: loses at most {drop} of AP")


def main(paddle_model: str, photos: str, coco_file: Path, expected_ap: float) -> None:
    with scratch_folder() as folder:
        model, results, scores = folder / "model.onnx", folder / "results.json", folder / "scores.json"
        command("export", paddle_model, "-o", model)
        command("run", model, photos, *_ONE_THREAD, "--coco", results, "--annotations", coco_file)
        reference = pycocotools_ap(coco_file, results)
        print(f"pycocotools: AP {reference:.6f}")
        if round(reference, 3) != expected_ap:
            raise SystemExit(f"expected {expected_ap}")
        save_as_voc_and_yolo(coco_file, folder / "voc", folder / "yolo")
        for name, labels in {"COCO": coco_file, "VOC": folder / "voc", "YOLO": folder / "yolo"}.items():
            command("eval", model, photos, *_ONE_THREAD, "--annotations", labels, "--json", scores)
            ap = json.loads(scores.read_text())["ap"]
            print(f"eval, from {name}: AP {ap:.6f}")
            if abs(ap - reference) > _TOLERANCE:
                raise SystemExit("that is not pycocotools' AP")
        check_smaller_copies(paddle_model, model, photos, coco_file)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), float(sys.argv[4]))
