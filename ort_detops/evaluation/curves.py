"""Draws precision-recall curves."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from ort_detops.evaluation.result import Evaluation
from ort_detops.evaluation.scoring import Scores

_RECALLS = np.linspace(0, 1, 101)
_IOU_ROWS = {0.5: 0, 0.75: 5, 0.9: 8}  # In a class's precision.
_NAMED_CLASSES = 10  # As many as there are colours.
_LONGEST_NAME = 24


def draw_curves(evaluation: Evaluation, file_format: str, font: str | None = None) -> bytes:
    """A picture with a row each for boxes and masks: the mean curve at three IoUs, and each class's."""
    figure = Figure(figsize=(12, 4.8 * len(evaluation.scores)), dpi=110, layout="constrained")
    rows = figure.subplots(len(evaluation.scores), 2, squeeze=False)
    for (kind, scores), (means, classes) in zip(evaluation.scores.items(), rows, strict=True):
        means.set_title(f"{kind.capitalize()}, mean of the classes: AP {scores.ap:.3f}")
        _draw_means(means, scores, "", "solid")
        if evaluation.baseline:
            _draw_means(means, evaluation.baseline[kind], ", baseline", "dashed")
        means.legend(loc="lower left", fontsize="small", ncols=2 if evaluation.baseline else 1)
        classes.set_title(f"{kind.capitalize()} by class, at IoU 0.5")
        _draw_classes(classes, scores, font)
    for axes in rows.flat:
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=file_format)
    return file.getvalue()


def _draw_means(axes: Any, scores: Scores, suffix: str, style: str) -> None:
    mean = np.mean([each.precision for each in scores.classes.values()], axis=0)
    for colour, (iou, row) in enumerate(_IOU_ROWS.items()):
        label = f"IoU {iou}{suffix}: {mean[row].mean():.3f}"
        axes.plot(_RECALLS, mean[row], color=f"C{colour}", linestyle=style, linewidth=2, label=label)


def _draw_classes(axes: Any, scores: Scores, font: str | None) -> None:
    """The commonest classes in colour, and the rest in grey."""
    commonest_first = sorted(scores.classes.items(), key=lambda item: -item[1].objects)
    lines, names = [], []
    for name, each in commonest_first[:_NAMED_CLASSES]:
        lines += axes.plot(_RECALLS, each.precision[0], linewidth=1.6)
        names.append(f"{_drawable(name, font)} ({each.objects:,}): {each.ap50:.3f}")
    if others := [each.precision[0] for _, each in commonest_first[_NAMED_CLASSES:]]:
        lines += axes.plot(_RECALLS, np.transpose(others), color="0.85", linewidth=0.7, zorder=1)[:1]
        names.append(f"{len(others):,} rarer")
    legend = axes.legend(
        lines,
        names,
        title="Class (objects): AP50",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        prop=font_manager.FontProperties(fname=font, size="small"),
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # A name stays text, also with dollar signs.


def _drawable(name: str, font: str | None) -> str:
    """The name, with escapes for the characters that the font lacks."""
    glyphs = font_manager.get_font(font or font_manager.findfont(font_manager.FontProperties())).get_charmap()
    return "".join(
        c if ord(c) in glyphs and c.isprintable() else ascii(c)[1:-1] for c in name[:_LONGEST_NAME]
    )
