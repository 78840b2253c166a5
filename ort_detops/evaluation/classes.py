"""Pairs the classes of annotations with a model's labels, by name and never by position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from ort_detops.evaluation.annotations.labelled import AnnotationError, some_of

_NOT_OBJECTS = ("background", "ignore")  # As `_loosely` spells them.
_NAMES_SHOWN = 8


def names_for_numbers(numbers: Collection[str], labels: Sequence[str]) -> dict[str, str]:
    """The model's labels for YOLO's class numbers, which don't count a background class."""
    if not labels:
        return {}
    real = [label for label in labels if _loosely(label) not in _NOT_OBJECTS]
    if beyond := [number for number in numbers if int(number) >= len(real)]:
        raise AnnotationError(
            f"the labels have class {beyond[0]}, but the model has {len(real)} classes: "
            "put a classes.txt or data.yaml with their names beside them"
        )
    return {number: real[int(number)] for number in numbers}


def categories_of_labels(
    categories: Collection[str], labels: Sequence[str], model: str, note: Callable[[str], None]
) -> dict[str, str]:
    """The category for each of a model's labels that has one. `categories` are those with objects."""
    if not labels:  # Its detections are labelled by number.
        if not all(category.isdecimal() for category in categories):
            raise AnnotationError(
                f"{model} has no labels to pair with {some_of(sorted(categories))}: export it with --labels, "
                "or give each class its number with --rename"
            )
        note(f"{model} has no labels, so classes are paired by number")
        return {str(int(category)): category for category in categories}

    exact = {plain(label): label for label in labels}
    loose: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        loose[_loosely(label)].add(label)
    paired = {exact[category]: category for category in categories if category in exact}
    respelled, unknown = [], []
    for category in sorted(set(categories) - exact.keys()):
        alike = sorted(loose[_loosely(category)])
        if len(alike) == 1 and alike[0] not in paired:
            paired[alike[0]] = category
            respelled.append(f"{category} with {alike[0]}")
        else:
            unknown.append(category)
    if respelled:
        note(f"paired {some_of(respelled, _NAMES_SHOWN)} of {model}, which are spelled alike")
    if unknown:
        spare = [label for label in labels if label not in paired and _loosely(label) not in _NOT_OBJECTS]
        problem = f"{model} has no label for {some_of(unknown, _NAMES_SHOWN)}"
        advice = "Pair a class with --rename NAME=LABEL, or leave it out with --rename NAME="
        if spare:
            advice = f"Its other labels are {some_of(spare, _NAMES_SHOWN)}. {advice}"
        if not paired:
            raise AnnotationError(f"{problem}. {advice}")
        note(f"{problem}, so their AP is 0. {advice}")
    return paired


def renamed(categories: Collection[str], renames: Mapping[str, str]) -> dict[str, str]:
    """The name to score each category under, which is empty for one that is left out."""
    known = set(map(plain, categories))
    if strangers := [name for name in renames if plain(name) not in known]:
        raise AnnotationError(
            f"there is no class {strangers[0]} to rename among {some_of(sorted(known), _NAMES_SHOWN)}"
        )
    new_names = {plain(name): plain(new_name) for name, new_name in renames.items()}
    return {category: new_names.get(plain(category), plain(category)) for category in categories}


def plain(name: str) -> str:
    """The name without the spaces that typing adds, and with accents joined to their letters."""
    return unicodedata.normalize("NFC", name).strip()


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", plain(name).casefold())
