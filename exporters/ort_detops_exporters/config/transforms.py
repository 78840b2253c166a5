"""What the config layouts share: a list of named transforms, each turned into recipe steps."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from ort_detops.recipe import Interpolation, Normalize, Step, first_problem


def _repeated(times: int) -> BeforeValidator:
    def repeat(value: object) -> object:
        values = value if isinstance(value, list) else [value]
        return values * times if len(values) == 1 else values

    return BeforeValidator(repeat)


Pair = Annotated[tuple[int, int], _repeated(2)]
Triple = Annotated[tuple[float, float, float], _repeated(3)]

NULLS = ("", "~", "null", "Null", "NULL")
OPENCV_FILTERS: tuple[Interpolation, ...] = ("nearest", "linear", "cubic", "area", "lanczos")


class Section(BaseModel):
    """A YAML mapping whose scalars are all still text."""

    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value not in NULLS}


class Transform(Section):
    """One of a toolkit's transforms. An unknown setting might change the pixels, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    def steps(self) -> list[Step]:
        return []


def normalize(mean: Triple, std: Triple, span: Triple, low: Triple = (0, 0, 0)) -> Normalize:
    """`((x - low) / span - mean) / std` as one step."""
    return Normalize.model_validate(
        {
            "mean": [m * s + lo for m, s, lo in zip(mean, span, low, strict=True)],
            "std": [d * s for d, s in zip(std, span, strict=True)],
        }
    )


def translate(
    transforms: Iterable[tuple[str, Any]], known: Mapping[str, type[Transform]]
) -> tuple[list[Step] | None, str | None]:
    """The steps, or else the reason why they can't be reproduced."""
    steps: list[Step] = []
    for name, settings in transforms:
        if name not in known:
            return None, f"the pre-processing step {name!r} is not supported"
        try:
            steps += known[name].model_validate(settings or {}).steps()
        except ValidationError as error:
            return None, f"the pre-processing step {name} can't be reproduced: {first_problem(error)}"
    return steps, None
