"""Matches a list of labels to the classes that a model can output."""

from collections.abc import Sequence

from ort_detops.outputs.description import Outputs, classes_of


def is_placeholder(label: str) -> bool:
    """Whether it names no object. labelme starts its lists with `__ignore__` and `_background_`."""
    return label.strip("_ ").lower() in ("background", "ignore")


def class_offset(labels: Sequence[str], classes: int, first_class: int) -> int:
    """What to add to the numbers of `classes` classes, which run from `first_class`, to reach their labels.

    It is 0 unless the list has a label for each class, and only placeholders before them.
    """
    spare = len(labels) - classes
    fits = spare >= 0 and all(map(is_placeholder, labels[:spare]))
    lists_background = first_class > 0 and spare == 0 and is_placeholder(labels[0])
    return spare - first_class if fits and not lists_background else 0


def label_note(labels: Sequence[str], outputs: Outputs | None) -> str | None:
    """What to tell a user whose labels are not one for each of the model's classes."""
    if not labels or outputs is None:
        return None
    role = classes_of(outputs)
    if role.classes is None:
        return None
    numbers = f"the model has {_counted(role.classes, 'class', 'classes')}, but there "
    numbers += "is 1 label" if len(labels) == 1 else f"are {len(labels)} labels"
    first = role.first_class + role.class_offset
    if role.class_offset > 0:
        return f"{numbers}: {' and '.join(map(repr, labels[:first]))} will be passed over"
    if role.class_offset < 0:
        return f"the labels lack the background, so {labels[0]!r} names the model's class {role.first_class}"
    named = list(labels[first:])
    if len(named) == role.classes + 1 and is_placeholder(named[-1]):
        named.pop()
    return None if len(named) == role.classes else f"{numbers}, so the names may be wrong"


def _counted(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
