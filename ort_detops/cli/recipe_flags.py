"""Lays the flags of `export` and `optimize` over the recipe that came with a model."""

from dataclasses import astuple, dataclass
from pathlib import Path

from pydantic import ValidationError

from ort_detops.cli.recipe_options import FitName
from ort_detops.outputs.coco import LABEL_SETS
from ort_detops.recipe import (
    MAX_SIDE,
    Interpolation,
    Letterbox,
    Normalize,
    Pad,
    Recipe,
    RecipeError,
    Resize,
    ResizeShort,
    Resizing,
    Step,
    ToBgr,
    Warp,
    first_problem,
)
from ort_detops_exporters.config import read_labels
from ort_detops_exporters.image_size import size_made_by

_USUAL_GREY = 114


@dataclass(frozen=True)
class StepFlags:
    size: str | None
    short_side: int | None
    max_side: int | None
    interpolation: Interpolation | None
    bgr: bool | None
    mean: str | None
    std: str | None
    pixel_range: str | None
    pad_to: int | None
    fit: FitName | None = None
    fill: int | None = None


def labels_from(path: Path | None) -> tuple[str, ...] | None:
    if path is None:
        return None
    return LABEL_SETS[str(path)] if str(path) in LABEL_SETS and not path.is_file() else read_labels(path)


def with_flags(
    recipe: Recipe, flags: StepFlags, labels: tuple[str, ...] | None, threshold: float | None
) -> Recipe:
    changes: dict[str, object] = {"labels": labels or recipe.labels}
    if threshold is not None:
        changes["threshold"] = threshold
    try:
        if any(flag is not None for flag in astuple(flags)):
            if recipe.steps is None and flags.mean is None:
                raise RecipeError(
                    "with no pre-processing from a config file, --mean and --std are needed too "
                    "(--mean 0 --std 1 only scales pixels to 0..1)"
                )
            steps = _with_resize(_with_colours(list(recipe.steps or ()), flags), flags)
            changes |= {"steps": _with_padding(_with_fit(steps, flags), flags.pad_to), "unsupported": None}
        return Recipe.model_validate(dict(recipe) | changes)
    except ValidationError as error:
        raise RecipeError(f"bad pre-processing flag: {first_problem(error)}") from None


def fixed_size(
    recipe: Recipe, flags: StepFlags, input_size: str | None, *, has_batch: bool
) -> tuple[int, int] | None:
    """The image size to declare: that of `--input-size`, or with `--batch` that of `--size` once padded.

    `--size` alone declares none, since programs feed other sizes to files that were exported so.
    """
    if input_size is not None and flags.size is not None:
        raise RecipeError("give --size or --input-size, not both")
    flag, text = ("--size", flags.size) if input_size is None else ("--input-size", input_size)
    if text is None or (input_size is None and not has_batch):
        return None
    height, width = _numbers(flag, text, 2)
    if not (height.is_integer() and width.is_integer()):
        raise RecipeError(f"{flag} takes whole numbers; got {text!r}")
    size = int(height), int(width)
    if input_size is not None:
        return size
    # A config that pads to a size of its own is overridden, but the network needs its multiple.
    steps = [s.model_copy(update={"size": size}) if isinstance(s, Pad) else s for s in recipe.steps or ()]
    return size_made_by(steps, size)


def _numbers(flag: str, text: str, count: int) -> list[float]:
    words = text.replace("\N{FULLWIDTH COMMA}", ",").replace(",", " ").strip("[]() ").split()
    try:
        if len(words) in (1, count):
            return [float(word) for word in words] * (count // len(words))
    except ValueError:
        pass
    raise RecipeError(f"{flag} takes one number, or {count} with commas between them; got {text!r}")


def _with_colours(steps: list[Step], flags: StepFlags) -> list[Step]:
    if (flags.mean is None) != (flags.std is None) or (flags.pixel_range and flags.mean is None):
        raise RecipeError("--mean and --std go together, and --pixel-range needs both")
    if flags.bgr is not None or flags.mean is not None:
        bgr = flags.bgr if flags.bgr is not None else ToBgr() in steps
        if flags.mean is not None or bgr != (ToBgr() in steps):
            steps = [*([ToBgr()] if bgr else []), *(step for step in steps if not isinstance(step, ToBgr))]
    if flags.mean is None or flags.std is None:
        return steps
    mean, std = _numbers("--mean", flags.mean, 3), _numbers("--std", flags.std, 3)
    unit = 255 / int(flags.pixel_range or (255 if max(*mean, *std) > 1 else 1))
    normalize = Normalize.model_validate({"mean": [m * unit for m in mean], "std": [s * unit for s in std]})
    # Keep its place, which decides what the padding's value means.
    earlier = [index for index, step in enumerate(steps) if isinstance(step, Normalize)]
    place = earlier[-1] if earlier else len(steps)
    return [
        *(step for step in steps[:place] if not isinstance(step, Normalize)),
        normalize,
        *steps[place + 1 :],
    ]


def _with_resize(steps: list[Step], flags: StepFlags) -> list[Step]:
    if flags.short_side is not None and flags.size is not None:
        raise RecipeError("give --size or --short-side, not both")
    if flags.max_side is not None and flags.short_side is None:
        raise RecipeError("--max-side needs --short-side")
    earlier = [step for step in steps if isinstance(step, Resizing)]
    filtered = [step for step in earlier if not isinstance(step, Warp)]
    method = flags.interpolation or (filtered[0].interpolation if filtered else "linear")
    resize: Step
    if flags.size is not None:
        resize = Resize.model_validate({"size": _numbers("--size", flags.size, 2), "interpolation": method})
    elif flags.short_side is not None:
        longest = MAX_SIDE if flags.max_side is None else flags.max_side
        resize = ResizeShort(short=flags.short_side, longest=longest, interpolation=method)
    elif flags.interpolation and not filtered:
        raise RecipeError("--interpolation needs --size or --short-side")
    else:
        change = {"interpolation": method}
        return [step.model_copy(update=change) if step in filtered else step for step in steps]
    return [resize, *(step for step in steps if step not in earlier)]


def _with_fit(steps: list[Step], flags: StepFlags) -> list[Step]:
    if flags.fill is not None and flags.fit not in ("pad", "letterbox"):
        raise RecipeError("--fill goes with --fit pad or --fit letterbox")
    if flags.fit is None:
        return steps
    old = next((step for step in steps if isinstance(step, Resize | Letterbox)), None)
    if old is None or flags.pad_to is not None:
        raise RecipeError("--fit needs --size, and can't go with --short-side or --pad-to")
    fitted: Step = Resize(size=old.size, interpolation=old.interpolation)
    if flags.fit != "stretch":
        grey = _USUAL_GREY if flags.fill is None else flags.fill
        fitted = Letterbox(
            size=old.size, fill=(grey,) * 3, interpolation=old.interpolation, centred=flags.fit == "letterbox"
        )
    return [fitted, *(step for step in steps if not isinstance(step, Resizing | Pad))]


def _with_padding(steps: list[Step], multiple: int | None) -> list[Step]:
    if multiple is None:
        return steps
    in_im_info = any(step.in_im_info for step in steps if isinstance(step, Pad))
    return [*(s for s in steps if not isinstance(s, Pad)), Pad(multiple=multiple, in_im_info=in_im_info)]
