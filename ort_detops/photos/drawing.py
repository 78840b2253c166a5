"""Draws detections on a photo."""

import math
import os
from collections.abc import Callable, Sequence

from PIL import Image, ImageDraw, ImageFont

from ort_detops.errors import DetopsError
from ort_detops.photos.decoding import Detection
from ort_detops.photos.loading import Photo, view_photo
from ort_detops.photos.masks import Mask
from ort_detops.photos.views import as_image

# Light enough for black text.
_COLOURS = ("#ffd23f", "#5eead4", "#ff8fab", "#a3e635", "#7dd3fc", "#fb923c", "#d8b4fe", "#f5f5f4")
_LONGEST_LABEL = 40


def load_font(font: str | os.PathLike[str] | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype(os.fspath(font), size) if font else ImageFont.load_default(size)
    except OSError as error:
        raise DetopsError(f"can't load the font {font}: {error}") from None


def draw(
    photo: Photo, detections: Sequence[Detection], *, font: str | os.PathLike[str] | None = None
) -> Image.Image:
    """A copy of the photo with masks, boxes and labels.

    The built-in font has only ASCII. Other labels show as class numbers unless `font` names a font file.
    """
    return draw_on(as_image(view_photo(photo)), detections, font, lambda detection: detection.mask)


def draw_on(
    picture: Image.Image,
    detections: Sequence[Detection],
    font: str | os.PathLike[str] | None,
    mask_of: Callable[[Detection], Mask | None],
) -> Image.Image:
    """Change the picture, and return it. `mask_of` lets the caller keep the masks in a smaller form."""
    unit = max(1.0, math.sqrt(picture.width * picture.height) / 320)
    face = load_font(font, round(max(11, 7.5 * unit)))
    best_last = [(d, _COLOURS[d.class_id % len(_COLOURS)]) for d in sorted(detections, key=lambda d: d.score)]
    for detection, colour in best_last:
        if (mask := mask_of(detection)) is not None:
            picture.paste(colour, mask=Image.fromarray(mask.astype("uint8") * 110))
    canvas = ImageDraw.Draw(picture)
    for detection, colour in best_last:
        if detection.corners:
            canvas.line([*detection.corners, *detection.corners[:2]], colour, round(unit), joint="curve")
        else:
            canvas.rectangle(detection.box, outline=colour, width=round(unit))
    for detection, colour in best_last:
        name = " ".join(detection.label.split())[:_LONGEST_LABEL]
        if name == str(detection.class_id) or not (font or name.isascii()):
            name = f"class {detection.class_id}"
        text = f"{name} {detection.score:.2f}"
        width, height = canvas.textlength(text, face) + 4 * unit, face.getbbox("Ag")[3] + 2 * unit
        x, y = min(detection.corners, key=lambda xy: xy[1]) if detection.corners else detection.box[:2]
        x, y = max(0, min(x, picture.width - width)), max(0, y - height)
        canvas.rectangle((x, y, x + width, y + height), fill=colour)
        canvas.text((x + 2 * unit, y + unit / 2), text, "black", face)
    return picture
