"""The flags for pre-processing and labels, which `export` and `optimize` share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ort_detops import choices


def recipe_option(text: str, *names: str, **settings: Any) -> Any:
    panel = "Pre-processing and labels (each overrides what came with the model)"
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


FitName = Literal["stretch", "pad", "letterbox"]

Config = Annotated[Path | None, recipe_option("A config file of PaddleDetection, PaddleX or PaddleOCR.")]
Labels = Annotated[
    Path | None, recipe_option("A text file with one label a line, from class 0 on; or coco, or coco91.")
]
Threshold = Annotated[float | None, recipe_option("The lowest score that `run` shows.", min=0, max=1)]
Fit = Annotated[
    FitName | None,
    recipe_option(
        "How photos get their size. pad keeps the ratio and fills below and right; letterbox, all round."
    ),
]
Fill = Annotated[
    int | None, recipe_option("With --fit: the grey level that fills. Default: 114.", min=0, max=255)
]
ShortSide = Annotated[int | None, recipe_option("Scale photos' short side to this.")]
MaxSide = Annotated[int | None, recipe_option("With --short-side: the limit on the long side.")]
Interpolation = Annotated[
    choices.Interpolation | None,
    recipe_option("OpenCV's filter, or Pillow's. Default: linear."),
]
Bgr = Annotated[bool | None, recipe_option("The model's channel order. Default: RGB.", "--bgr/--rgb")]
Mean = Annotated[str | None, recipe_option("Subtract this, in the model's channel order.", metavar="A,B,C")]
Std = Annotated[str | None, recipe_option("Then divide by this.", metavar="A,B,C")]
PixelRange = Annotated[
    Literal["1", "255"] | None,
    recipe_option("What white is before --mean and --std. Default: 255 if either passes 1, else 1."),
]
PadTo = Annotated[int | None, recipe_option("Pad each side with zeros to a multiple of this.")]
