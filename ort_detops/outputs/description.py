"""The part of a recipe that says what each of a model's outputs holds. docs/recipe.md is its reference."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ort_detops.errors import DetopsError

CLASS, SCORE = "class", "score"
BOX = ("x1", "y1", "x2", "y2")
CORNERS = (*BOX, "x3", "y3", "x4", "y4")
ROTATED = ("cx", "cy", "w", "h", "angle")
# A page's parts are read by rising ORDER, and then by falling ORDER_TIEBREAK.
ORDER, ORDER_TIEBREAK = "order", "order_tiebreak"

Units = Literal["photo_pixels", "input_pixels", "input_fractions"]


class OutputsError(DetopsError):
    """A model's outputs can't be read as detections."""


class NotDetectionsError(OutputsError):
    """No known reading fits the outputs."""


class AmbiguousOutputsError(OutputsError):
    """Several readings fit the outputs, and nothing says which is meant."""


class MalformedOutputsError(OutputsError):
    """The outputs are not what their description says."""


class Stored(BaseModel):
    """A part of a recipe. An unknown field might change the answers, so it is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rows(Stored):
    """A row for each detection. Its fields may lie in one output, or be spread over several.

    `units`, `stride` and `inclusive` apply to the output that has the coordinates, and the fields on
    classes to the one that has the class.
    """

    holds: Literal["rows"] = "rows"
    name: str
    columns: tuple[str, ...] | None = None
    """`class`, `score`, and the coordinates. Any other is kept under its name. None: infer."""
    units: Units | None = None
    """None: the photo's pixels if the model is told its size, and otherwise as the values suggest."""
    stride: Annotated[int, Field(ge=1)] = 1
    """With `input_pixels`: how many of them make one unit."""
    inclusive: bool = False
    """Whether x2 and y2 are the last pixel inside the box, so that its width is x2 - x1 + 1."""
    class_offset: int = 0
    """Added to the model's class number, it gives the place among the labels."""
    classes: Annotated[int, Field(ge=1)] | None = None
    """How many classes the model can output, if that is known. A background class is not among them."""
    first_class: Annotated[int, Field(ge=0)] = 0
    """The number of the first of them: 1 where 0 is the background."""

    @property
    def coordinates(self) -> tuple[str, ...]:
        """`x1` to `y2`, `x1` to `y4`, or `cx`, `cy`, `w`, `h` and `angle`."""
        columns = self.columns or ()
        corners = tuple(column for column in CORNERS if column in columns)
        return ROTATED if not corners and set(ROTATED) <= set(columns) else corners


class Counts(Stored):
    """How many of the rows belong to each image of the batch."""

    holds: Literal["counts"] = "counts"
    name: str


class Masks(Stored):
    """A mask for each row, above 0.5 on the object."""

    holds: Literal["masks"] = "masks"
    name: str
    over: Literal["photo", "input", "box"] = "photo"
    """What it covers: the photo pixel for pixel, the model's input, or the row's box, once for each class."""
    prototypes: str | None = None
    """If given, `name` holds weights for this output's maps. A mask is where their sum is positive."""


class Vectors(Stored):
    """Further numbers for each row, such as an embedding."""

    holds: Literal["vectors"] = "vectors"
    name: str
    key: str
    """Their name in a detection's extras."""


class _Nms(Stored):
    """The attributes of our NMS ops, with their meanings."""

    score_threshold: float
    nms_top_k: int = -1
    keep_top_k: int = -1
    normalized: bool = True
    background_label: int = -1


class GreedyNms(_Nms):
    op: Literal["multiclass_nms"] = "multiclass_nms"
    nms_threshold: float = 0.5
    nms_eta: float = 1.0


class DecayingNms(_Nms):
    op: Literal["matrix_nms"] = "matrix_nms"
    post_threshold: float = 0.0
    use_gaussian: bool = False
    gaussian_sigma: float = 2.0


class ClassScores(Stored):
    """The scores of a model that stops before NMS: images x classes x boxes.

    The one output that holds rows is then images x boxes x coordinates.
    """

    holds: Literal["class_scores"] = "class_scores"
    name: str
    nms: Annotated[GreedyNms | DecayingNms, Field(discriminator="op")]
    """What is left to do."""


class Unread(Stored):
    """An output that detections don't need."""

    holds: Literal["unread"] = "unread"
    name: str


Role = Annotated[Rows | Counts | ClassScores | Masks | Vectors | Unread, Field(discriminator="holds")]


def _complete(roles: tuple[Role, ...]) -> tuple[Role, ...]:
    """Refuse a description that no decoder could follow."""
    rows = [role for role in roles if isinstance(role, Rows)]
    columns = [column for role in rows for column in role.columns or ()]
    masks = [role for role in roles if isinstance(role, Masks)]
    for kind, names in (("output", [role.name for role in roles]), ("column", columns)):
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(f"the {kind} {repeated[0]!r} is named twice")
    if len(masks) > 1 or sum(isinstance(role, Counts) for role in roles) > 1:
        raise ValueError("only one output may hold masks, and only one counts")
    if any(isinstance(role, ClassScores) for role in roles):
        is_paired = len([role for role in roles if not isinstance(role, Unread)]) == 2
        if not is_paired or tuple(columns) not in (BOX, CORNERS):
            raise ValueError("class scores go with one other output, whose columns are x1 to y2, or x1 to y4")
        return roles
    if any(role.columns is None for role in rows):
        if len(rows) > 1:
            raise ValueError("where several outputs hold rows, each must name its columns")
        return roles
    if SCORE not in columns:
        raise ValueError(f"the columns must include {SCORE!r}")
    coordinates = [role.coordinates for role in rows if role.coordinates]
    if coordinates not in ([BOX], [CORNERS], [ROTATED]) and (
        coordinates or not masks or masks[0].over == "box"
    ):
        raise ValueError("one output must have the columns x1 to y2, or x1 to y4, unless masks stand alone")
    return roles


Outputs = Annotated[tuple[Role, ...], AfterValidator(_complete)]


def geometry_of(outputs: Outputs) -> Rows:
    """The output that has the coordinates. With masks alone, it is the first that holds rows."""
    return max((role for role in outputs if isinstance(role, Rows)), key=lambda role: len(role.coordinates))


def classes_of(outputs: Outputs) -> Rows:
    """The output that has the class. A model of one class may have none: then the first that holds rows."""
    rows = (role for role in outputs if isinstance(role, Rows))
    return max(rows, key=lambda role: CLASS in (role.columns or ()))


def with_changes(outputs: Outputs, role: Role, **changes: object) -> Outputs:
    """A copy of the description in which `role` has other values."""
    return tuple(each.model_copy(update=changes) if each.name == role.name else each for each in outputs)
