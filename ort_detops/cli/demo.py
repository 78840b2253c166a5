"""`ort-detops demo`."""

import time
from pathlib import Path
from typing import Annotated

from ort_detops.cli import terminal
from ort_detops.cli.options import output_file
from ort_detops.cli.outputs import check_outputs
from ort_detops.cli.run import show_records
from ort_detops.errors import DetopsError
from ort_detops.files import installed_path, replacing


def demo(
    output: Annotated[Path, output_file("Where to save the picture.", "--output", "-o")] = Path(
        "ort-detops-demo.jpg"
    ),
) -> None:
    """Export the built-in Paddle detector, run it on a picture, and save the result."""
    from ort_detops.photos import Detector, draw, load_photo
    from ort_detops.photos.results import record
    from ort_detops_exporters import export_paddle

    folder = installed_path("demo")
    photo = folder / "photo.jpg"
    if output.suffix.lower() not in (".jpg", ".jpeg", ".png", ".webp"):
        raise DetopsError(f"the picture's name must end in .jpg, .png or .webp; got {output}")
    check_outputs([output], [photo])
    start = time.perf_counter()
    model = export_paddle(folder)
    terminal.say(f"Exported the Paddle model in {folder} ({time.perf_counter() - start:.2f} s)")
    detector, pixels = Detector(model), load_photo(photo)
    start = time.perf_counter()
    found = detector(pixels)
    milliseconds = 1000 * (time.perf_counter() - start)
    show_records([record(Path(photo.name), detection) for detection in found])
    with replacing(output) as scratch:
        draw(pixels, found).save(scratch, quality=88, subsampling=0)
    terminal.say(f"Found {terminal.counted(len(found), 'object')} ({milliseconds:.0f} ms)\nWrote {output}")
    terminal.say("\nFor your own model:\n  ort-detops export FOLDER -o model.onnx")
    terminal.say("  ort-detops run model.onnx PHOTO --pictures out")
