"""Each op's expansion into standard ONNX, against its kernel."""

import numpy as np
import pytest

from ort_detops.domain import DOMAIN, OPS
from ort_detops_exporters import UnsupportedError
from ort_detops_exporters.rewrites.expansions import EXPANSIONS
from support.agreement import assert_agree
from support.cases import CASES, case, cases
from support.expanding import expanded, run_expanded
from support.rewriting import kinds
from support.sessions import convert_tensors, run

FOR_TRAINING = ["bipartite_match", "mine_hard_examples", "ssd_target_assign", "target_assign"]
each_op = pytest.mark.parametrize("name", [name for name in CASES if name not in FOR_TRAINING])


def expressible(name, arguments):
    """The case, without the settings that are refused, and off the knife edges that rounding decides."""
    arguments = {key: value for key, value in arguments.items() if key not in ("eta", "nms_eta")}
    if name == "nms":
        arguments["iou_threshold"] = abs(arguments["iou_threshold"])
    if name == "multiclass_nms" and arguments["boxes"].shape[-1] > 4:
        points = arguments["boxes"].reshape(
            *arguments["boxes"].shape[:2], arguments["boxes"].shape[2] // 2, 2
        )
        arguments["boxes"] = np.concatenate([points.min(2), points.max(2)], -1)
    if name.endswith("roi_align"):  # On the very edge of the map, the last bit decides if a sample counts.
        arguments["boxes"] = arguments["boxes"] + np.float32([0.013, 0.013, 0.031, 0.031])
    return arguments


def check(name, arguments, seed=0):
    """Odd seeds have fixed sizes, and so go through constant folding."""
    got = run_expanded(name, arguments, fixed_sizes=seed % 2 == 1)
    assert_agree(name, got, run(name, **arguments), f"seed {seed}")


def test_every_op_has_one_rule():
    assert sorted(kind for each in EXPANSIONS for kind in each.kinds) == sorted(
        f"{DOMAIN}.{op}" for op in OPS
    )


@each_op
@pytest.mark.parametrize(("size", "seeds"), [(0, 2), (1, 1), (17, 4), (100, 3)])
def test_gives_the_kernels_answers(name, size, seeds):
    for seed, arguments in cases(name, size, seeds):
        check(name, expressible(name, arguments), seed)


@each_op
def test_has_no_loop_branch_or_sequence(name):
    found = kinds(expanded(name, expressible(name, case(name, 7)), fixed_sizes=False))
    assert [kind for kind in found if kind in ("If", "Loop", "Scan") or "Sequence" in kind] == []


@pytest.mark.parametrize("name", ["box_clip", "multiclass_nms", "roi_pool"])
def test_float16_is_float32_rounded_once(name):
    check(name, convert_tensors(name, expressible(name, case(name, 17)), "f", np.float16))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        *((name, {}, "for training") for name in FOR_TRAINING),
        ("decode_nms", {"nms_eta": 0.9, "nms_threshold": 0.7}, r"DecodeNms \(its nms_eta of 0.9"),
        ("generate_proposals", {"eta": 0.9, "nms_threshold": 0.7}, r"GenerateProposals \(its eta of 0.9"),
        ("nms", {"iou_threshold": -0.5}, r"Nms \(its IoU threshold is -0.5"),
    ],
)
def test_refuses_by_name(name, changes, message):
    with pytest.raises(UnsupportedError, match=message):
        expanded(name, case(name, 7) | changes)


def test_refuses_polygons():
    arguments = {"boxes": np.zeros((1, 2, 8), "f"), "scores": np.ones((1, 1, 2), "f"), "score_threshold": 0}
    with pytest.raises(UnsupportedError, match=r"MulticlassNms \(its boxes are polygons of 8"):
        expanded("multiclass_nms", arguments)
