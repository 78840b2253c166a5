"""Reads the pre-processing and labels that Paddle's toolkits save beside a model."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from ort_detops.recipe import Recipe, RecipeError, first_problem
from ort_detops_exporters.config import paddledet, paddleocr, paddlex, paddlex3

__all__ = ["read_config", "read_labels", "read_recipe"]

CONFIG_NAMES = ("infer_cfg.yml", "inference.yml", "model.yml", "infer_cfg.yaml")
MAX_BYTES = 1 << 20


def read_recipe(folder: str | Path) -> Recipe | None:
    """The recipe in the folder's config file, or None if it has no such file.

    Pre-processing that can't be reproduced doesn't stop an export: the recipe has no steps, and says why.
    """
    found = [path for name in CONFIG_NAMES if (path := Path(folder, name)).is_file()]
    return read_config(found[0]) if found else None


def read_config(path: Path) -> Recipe:
    """Read a PaddleDetection, PaddleX or PaddleOCR config file of any name."""
    try:
        # BaseLoader runs none of PaddleX's `!!python` tags, and keeps labels such as `no` and `007` as typed.
        document = yaml.load(_read_small(path), yaml.BaseLoader)
        if not isinstance(document, dict):
            raise RecipeError(f"{path} is not a Paddle config file: expected `key: value` lines")
        if "_Attributes" in document:
            return paddlex.recipe_of(document)
        if paddleocr.is_for_text_detection(document):
            return paddleocr.recipe_of(document)
        if document.get("Global"):
            return paddlex3.recipe_of(document)
        return paddledet.recipe_of(document)
    except yaml.YAMLError as error:
        raise RecipeError(f"{path} is not valid UTF-8 YAML: {error}") from None
    except RecursionError:
        raise RecipeError(f"{path} is nested too deeply") from None
    except ValidationError as error:
        raise RecipeError(f"{path}: {first_problem(error)}") from None


def read_labels(path: Path) -> tuple[str, ...]:
    """Read one label a line, from class 0 on. Blank lines are skipped, as they are in training."""
    try:
        text = _read_small(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecipeError(f"{path} is not UTF-8 text ({error.reason}): save it as UTF-8") from None
    labels = tuple(filter(None, map(str.strip, text.splitlines())))
    if not labels or "\0" in text:
        raise RecipeError(f"{path} holds no labels: expected UTF-8 text with one label a line")
    return labels


def _read_small(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"can't read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise RecipeError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return data
