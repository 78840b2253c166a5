"""The outcome of an evaluation, and the gates that it passes or fails."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ort_detops.errors import DetopsError
from ort_detops.evaluation.annotations.labelled import some_of
from ort_detops.evaluation.differences import PhotoDifference, agreement
from ort_detops.evaluation.scoring import Kind, Scores

DEFAULT_MAX_DROP = 0.01


class Gate(NamedTuple):
    name: str
    passed: bool
    details: str


@dataclass(frozen=True)
class Evaluation:
    """How a model scores. Without annotations, the baseline's detections stand in for them."""

    scores: Mapping[Kind, Scores]
    """For "boxes", and for "masks" if both the model and the labels have them."""
    baseline: Mapping[Kind, Scores]
    """Empty without a baseline."""
    has_annotations: bool
    photos: int
    differences: Sequence[PhotoDifference] = field(repr=False)
    """From the baseline, for each photo, the largest first."""
    failed_photos: Mapping[Path, str]
    """Those that could not be read or run, with the cause. They are not in the scores."""
    notes: Sequence[str]
    absent_photos: Sequence[str] = field(default=(), repr=False)
    """Those that the annotations have, but that were not given."""

    @property
    def ap(self) -> float:
        return self.scores["boxes"].ap

    @property
    def ap50(self) -> float:
        return self.scores["boxes"].ap50

    @property
    def agreement(self) -> float | None:
        """How alike the two models' detections are, from 0 to 1. None if none reaches the threshold.

        AP goes by the order of scores alone, and a wrong model can raise it by luck. This falls with any
        change in a score, a box or a label.
        """
        return agreement(self.differences)

    def drop(self, kind: Kind = "boxes") -> float:
        """How much lower the model's AP is than the baseline's."""
        return self.baseline[kind].ap - self.scores[kind].ap

    def gates(
        self,
        *,
        min_ap: float | None = None,
        min_mask_ap: float | None = None,
        max_drop: float | None = None,
        min_agreement: float | None = None,
        subset: bool = False,
    ) -> list[Gate]:
        """Check that every photo ran, and each limit. With annotations, a baseline always limits the drop.

        A lowest AP is meant for all the labelled photos, unless `subset` says that some may be absent.
        """
        failures = [f"{photo}: {cause}" for photo, cause in self.failed_photos.items()]
        details = f"{len(failures):,} failed: {some_of(failures)}" if failures else f"{self.photos:,} ran"
        gates = [Gate("photos", not failures, details)]
        if self.absent_photos and not subset and (min_ap, min_mask_ap) != (None, None):
            absent = f"{len(self.absent_photos):,} missing: {some_of(self.absent_photos)}"
            gates.append(Gate("labelled photos", False, f"{absent}; --subset allows that"))
        floors: dict[Kind, float | None] = {"boxes": min_ap, "masks": min_mask_ap}
        for kind, floor in floors.items():
            if floor is not None and kind in self.scores:
                ap = self.scores[kind].ap
                # Rounded, since pycocotools gives a perfect model a hair less than 1.
                gates.append(
                    Gate(f"AP of {kind}", round(ap, 9) >= floor, f"{ap:.4f}, and {floor:g} is needed")
                )
            elif floor is not None:
                gates.append(Gate(f"AP of {kind}", False, "the model or the labels have no masks"))
        if not self.baseline and (max_drop, min_agreement) != (None, None):
            raise DetopsError("max_drop and min_agreement need an evaluation with a baseline")
        if max_drop is None and self.has_annotations:
            max_drop = DEFAULT_MAX_DROP
        if max_drop is not None:
            gates += [self._drop_gate(kind, max_drop) for kind in self.baseline]
        if min_agreement is not None:
            gates.append(self._agreement_gate(min_agreement))
        return gates

    def _drop_gate(self, kind: Kind, limit: float) -> Gate:
        name, before, after = f"drop in AP of {kind}", self.baseline[kind].ap, self.scores[kind].ap
        if before <= limit < 1:
            details = f"the baseline's is only {before:.4f}, so no model could drop by more than {limit:g}"
            return Gate(name, False, details)
        details = f"{self.drop(kind):.4f}, from {before:.4f} to {after:.4f}, and {limit:g} is allowed"
        return Gate(name, round(self.drop(kind), 9) <= limit, details)

    def _agreement_gate(self, floor: float) -> Gate:
        if (agreement := self.agreement) is None:
            return Gate("agreement", False, "no detection reaches the baseline's threshold")
        return Gate("agreement", round(agreement, 9) >= floor, f"{agreement:.4f}, and {floor:g} is needed")

    def as_dict(self) -> dict[str, Any]:
        """What `eval --json` writes of it."""
        document = _scores_as_dict(self.scores)
        if self.baseline:
            document |= {
                "baseline": _scores_as_dict(self.baseline),
                "drop": self.drop(),
                "agreement": self.agreement,
                "differences": [
                    asdict(each) | {"photo": str(each.photo)} for each in self.differences if each.distance
                ],
            }
        return document | {
            "scored_against": "annotations" if self.has_annotations else "baseline",
            "photos": self.photos,
            "failed_photos": {str(photo): cause for photo, cause in self.failed_photos.items()},
            "absent_photos": list(self.absent_photos),
            "notes": list(self.notes),
        }


def _scores_as_dict(scores: Mapping[Kind, Scores]) -> dict[str, Any]:
    """The boxes' figures, with the masks' under "masks"."""
    tables = {}
    for kind, table in scores.items():
        classes = {
            name: {"objects": each.objects, "ap": each.ap, "ap50": each.ap50}
            for name, each in table.classes.items()
        }
        tables[kind] = {**table.figures, "classes": classes}
    return {**tables["boxes"], **({"masks": tables["masks"]} if "masks" in tables else {})}
