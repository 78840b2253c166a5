import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.agreement import assert_agree, assert_same_bits
from support.cases import cases
from support.definitions.common import rows_of_images
from support.drawing import Draw
from support.sessions import OPS_BY_BUILDER, run, split_arguments

BATCHED = [
    "bipartite_match",
    "box_clip",
    "channels_last_conv",
    "channels_last_group_norm",
    "channels_last_pool",
    "channels_last_separable_conv",
    "collect_fpn_proposals",
    "decode_nms",
    "deformable_conv",
    "generate_proposals",
    "interpolate",
    "matrix_nms",
    "mine_hard_examples",
    "multi_level_roi_align",
    "multiclass_nms",
    "non_max_suppression",
    "psroi_pool",
    "roi_align",
    "roi_pool",
    "rotated_nms",
    "rotated_roi_align",
    "soft_nms",
    "ssd_target_assign",
    "target_assign",
    "yolo_box",
]
COUNTS_OF_ROWS = {"R": "counts", "R_l": "counts", "Q": "negative_counts"}


def one_image(name, arguments, n):
    """The declared shapes say which part of each tensor is image `n`."""

    def part(spec, x, level=None):
        form = next(form for form in spec.forms if len(form) == x.ndim)
        if spec.form_of is not None:
            form = spec.forms[arguments[spec.form_of].ndim == 2]
        if form and form[0] in COUNTS_OF_ROWS:
            counts = arguments[COUNTS_OF_ROWS[form[0]]]
            return x[rows_of_images(counts[level] if form[0] == "R_l" else counts, len(x))[n]]
        return x[n : n + 1] if form and form[0] in ("N", "B") else x

    tensors, single = split_arguments(name, arguments)
    for spec in OPS_BY_BUILDER[name].inputs:
        if (x := tensors.get(spec.name)) is not None:
            single[spec.name] = (
                [part(spec, *p[::-1]) for p in enumerate(x)] if spec.is_list else part(spec, x)
            )
    return single


def renumber(name, single, result, n, boxes_before):
    """Indices count through the batch."""
    if "indices" in result:
        result["indices"] = np.where(result["indices"] < 0, -1, result["indices"] + boxes_before).astype(
            np.int32
        )
        return single["scores"].size if single["scores"].ndim == 2 else single["scores"].shape[2]
    if "selected_indices" in result:
        result["selected_indices"][:, 0] = n
    return 0


@pytest.mark.parametrize("name", BATCHED)
def test_a_batch_equals_its_images_run_singly(name):
    for seed, arguments in cases(name, 40, seeds=3, images=3):
        if name == "collect_fpn_proposals":
            arguments["per_image"] = True
        if arguments.get("padded_levels"):
            continue  # Its counts don't say where an image's rows lie.
        if "batch_indices" in arguments:
            arguments["counts"] = np.bincount(arguments.pop("batch_indices"), minlength=3)
        results, boxes_before = [], 0
        for n in range(3):
            single = one_image(name, arguments, n)
            results.append(run(name, **single))
            boxes_before += renumber(name, single, results[-1], n, boxes_before)
        joined = {key: np.concatenate([result[key] for result in results]) for key in results[0]}
        assert_agree(name, run(name, **arguments), joined, f"seed {seed}")


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("factors", ["none", "variance", "prior_variances"])
def test_decoding_undoes_encoding(normalized, factors):
    d = Draw("round trip", 37)
    boxes, priors = (np.cumsum(d.uniform(1, 50, rows, 2, 2), 1).reshape(rows, 4) for rows in (19, 37))
    choices = {"variance": [0.1, 0.1, 0.2, 0.2], "prior_variances": d.uniform(0.1, 1, 37, 4)}
    common = {"priors": priors, "box_normalized": normalized} | {
        k: x for k, x in choices.items() if k == factors
    }
    deltas = run("box_coder", targets=boxes, code_type="encode", **common)["out"]
    wanted = np.broadcast_to(boxes[:, None] - (0 if normalized else 0.5), deltas.shape)
    assert_allclose(run("box_coder", targets=deltas, code_type="decode", **common)["out"], wanted, atol=1e-4)
    by_row = run("box_coder", targets=deltas.swapaxes(0, 1), code_type="decode", axis=1, **common)["out"]
    assert_allclose(by_row.swapaxes(0, 1), wanted, atol=1e-4)


@pytest.mark.parametrize("strange", [False, True])
def test_distributing_and_restoring_changes_nothing(strange):
    for _, arguments in cases("distribute_fpn_proposals", 100, seeds=5, strange=strange):
        routed = run("distribute_fpn_proposals", **arguments)
        levels = [x for key, x in routed.items() if key.startswith("level_boxes")]
        assert_array_equal(np.concatenate(levels)[routed["restore_index"][:, 0]], arguments["boxes"])
        assert_array_equal(routed["level_counts"].sum(0), arguments.get("counts", [100]))
        assert_array_equal(routed["level_counts"].sum(1), [*map(len, levels)])


def test_decode_nms_is_decoding_and_then_suppression():
    for seed, arguments in cases("decode_nms", 100):
        rest = dict(arguments)
        coding = {
            k: rest.pop(k) for k in ("priors", "prior_variances", "variance", "box_normalized") if k in rest
        }
        boxes = run("box_coder", targets=rest.pop("deltas"), code_type="decode", **coding)["out"]
        assert_same_bits(run("decode_nms", **arguments), run("multiclass_nms", boxes=boxes, **rest), seed)


def test_suppressing_twice_removes_no_more():
    for _, arguments in cases("nms", 100):
        kept = arguments["boxes"][run("nms", **arguments)["keep"]]
        assert_array_equal(run("nms", **arguments | {"boxes": kept})["keep"], np.arange(len(kept)))
