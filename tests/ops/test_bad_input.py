"""The kernels' own checks. The nodes are made by hand, so that no builder refuses them first."""

import re

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, RuntimeException

from ort_detops import BuildError
from support.agreement import assert_same_bits
from support.cases import CASES, case, cases
from support.sessions import (
    OPS_BY_BUILDER,
    build,
    convert_tensors,
    feeds_for,
    hand_made_model,
    open_test_session,
)

f32 = np.float32
each_op = pytest.mark.parametrize("name", CASES)


def assert_names(error, name, *words):
    """The runtime puts words of its own in front."""
    _, found, cause = str(error.value).rpartition(f"{OPS_BY_BUILDER[name].name}: ")
    assert found, error.value
    for word in words:
        assert re.search(rf"(?<![\w-]){word}(?!\w)", cause), f"{word} is not in: {cause}"


def refusal(name, arguments, like=None):
    session = open_test_session(hand_made_model(name, arguments, like or arguments))
    with pytest.raises(InvalidArgument) as error:
        session.run(None, feeds_for(name, arguments))
    return error


class OpUnderTest:
    """A session, which must go on giving its first results whatever it is fed in between."""

    def __init__(self, name, arguments):
        self.name, self.feeds = name, feeds_for(name, arguments)
        self.session = open_test_session(hand_made_model(name, arguments, arguments))
        self.first = self.run()

    def run(self, changes=None):
        return dict(enumerate(self.session.run(None, self.feeds | (changes or {}))))

    def refuses(self, changes, *words):
        with pytest.raises(InvalidArgument) as error:
            self.run(changes)
        assert_names(error, self.name, *words)
        assert_same_bits(self.run(), self.first)

    def with_last(self, key, value):
        spoilt = self.feeds[key].copy()
        spoilt.flat[-1] = value
        return {key: spoilt}


def case_with(name, key):
    """Two images and int64 indices, with something in this input."""
    for _, arguments in cases(name, 7, seeds=200, images=2):
        if arguments.get("padded_levels"):  # Its counts need not add up.
            continue
        if key in arguments and all(x.size for x in feeds_for(name, arguments).values()):
            return convert_tensors(name, arguments, "i", np.int64)
    raise AssertionError(f"no case of {name} has {key}")


def inputs_named(*keys):
    return [(name, item.name) for name in CASES for item in OPS_BY_BUILDER[name].inputs if item.name in keys]


def feed_name(arguments, key):
    return f"{key}.0" if isinstance(arguments[key], list) else key


COUNTS = inputs_named("counts", "negative_counts")


@pytest.mark.parametrize(("name", "key"), COUNTS)
def test_wrong_counts(name, key):
    arguments = case_with(name, key)
    trial, feed = OpUnderTest(name, arguments), feed_name(arguments, key)
    rows = int(trial.feeds[feed].sum())
    for counts, shown in [
        ([rows + 3, -3], -3),
        ([rows, 91], rows + 91),
        ([rows - 1, 0], rows - 1),
        ([2**32, rows], f"({2**32}|{2**32 + rows})"),  # Right, if cut to 32 bits.
        ([2**63 - 1, 2**63 - 1], 2**63 - 1),
    ]:
        trial.refuses({feed: np.int64(counts)}, key, shown)


@pytest.mark.parametrize(("rows", "counts", "shown"), [(6, [1, 4], 4), (6, [-1, 0], -1), (7, [1, 1], 7)])
def test_wrong_counts_of_padded_levels(rows, counts, shown):
    name, levels = "collect_fpn_proposals", {"boxes": [zeros(rows, 4)], "scores": [zeros(rows, 1)]}
    arguments = {**levels, "counts": [np.int32(counts)], "post_nms_top_n": 3, "padded_levels": True}
    assert_names(refusal(name, arguments), name, "counts", shown)


ONLY_COUNTS_GIVE_THE_BATCH = (
    "bipartite_match",
    "collect_fpn_proposals",
    "distribute_fpn_proposals",
    "multiclass_nms",
)


@pytest.mark.parametrize(
    ("name", "key"), [pair for pair in COUNTS if pair[0] not in ONLY_COUNTS_GIVE_THE_BATCH]
)
def test_several_images_need_counts(name, key):
    arguments = case_with(name, key)
    assert_names(refusal(name, arguments | {key: None}, like=arguments), name, key)


@pytest.mark.parametrize(
    ("name", "key", "values"),
    [
        *((*pair, [-1, 2, 2**32]) for pair in inputs_named("batch_indices")),
        *((*pair, [-1, 7, 2**32]) for pair in inputs_named("negatives")),
        ("target_assign", "match_indices", [9, 2**32]),
        ("ssd_target_assign", "match_indices", [9, 2**32]),
        ("ssd_target_assign", "labels", [2**32]),
        ("interpolate", "size_tensor", [0, -4, 2**40]),
        ("interpolate", "scale_tensor", [0, -4, np.nan, np.inf]),
        ("non_max_suppression", "iou_threshold", [-0.5, 1.5, np.nan]),
        ("prepare_image", "size", [0, -4, 32769, 2**40]),
        ("prepare_image", "scale", [0, -4, 1e-9, 40000, np.nan, np.inf]),
        ("prepare_image", "pads", [-1, 32769]),
    ],
)
def test_values_out_of_range(name, key, values):
    trial = OpUnderTest(name, case_with(name, key))
    for value in values:
        trial.refuses(trial.with_last(key, value), key, value)


@each_op
def test_wrong_ranks_and_sizes(name):
    """The kernel refuses each shape that the builder does."""
    for key in [item.name for item in OPS_BY_BUILDER[name].inputs]:
        arguments = case_with(name, key)
        trial, feed = OpUnderTest(name, arguments), feed_name(arguments, key)
        x = trial.feeds[feed]
        trial.refuses({feed: x.reshape(x.shape + (1,) * 6)}, key, "1, 1, 1, 1, 1, 1")
        longer = [np.concatenate([x, x.take([0], axis)], axis) for axis in range(x.ndim)]
        for wrong in [x[None], x.ravel()[:1].reshape(()), *longer]:
            try:
                build(name, arguments | {key: wrong if feed == key else [wrong, *arguments[key][1:]]})
            except BuildError:
                trial.refuses({feed: wrong})


@each_op
def test_wrong_types(name):
    for item in OPS_BY_BUILDER[name].inputs:
        arguments = case_with(name, item.name)
        x = arguments[item.name]
        wrong = arguments | {item.name: [y.astype(np.int8) for y in x] if item.is_list else x.astype(np.int8)}
        with pytest.raises(Exception, match="int8"):  # The runtime may notice before the kernel does.
            open_test_session(hand_made_model(name, wrong, arguments)).run(None, feeds_for(name, wrong))


def wrong_values(attr):
    if isinstance(attr.kind, tuple):
        return ["wrong", 1]
    values = {bool: [2], int: [2**40, 1.0], float: [np.nan, np.inf]}[attr.kind]
    values += [
        attr.kind(bound + step) for bound, step in [(attr.min, -1), (attr.max, 1)] if bound is not None
    ]
    if attr.positive:
        values.append(0.0)
    if not attr.is_list:
        return values
    return [[value] * (attr.length or 1) for value in values] + [[attr.kind(1)] * 257]


@each_op
def test_wrong_attributes(name):
    arguments = case(name, 7)
    for attr in OPS_BY_BUILDER[name].attrs:
        wrongs = [arguments | {attr.name: value} for value in wrong_values(attr)]
        if attr.default is None:
            wrongs.append({key: x for key, x in arguments.items() if key != attr.name})
        for wrong in wrongs:
            with pytest.raises((InvalidArgument, RuntimeException)) as error:  # The runtime picks which.
                open_test_session(hand_made_model(name, wrong, arguments))
            assert_names(error, name, attr.name)


@pytest.mark.parametrize(
    ("name", "key", "wrong", "named"),
    [
        ("box_coder", "prior_variances", {"variance": [1.0] * 4}, "prior_variances"),
        ("channels_last_conv", "residual", {"pads": [40] * 4}, "residual"),
        (
            "channels_last_conv",
            "x",
            {"weight": np.ones((2, 9, 3, 3), f32), "bias": None, "residual": None},
            "weight",
        ),
        ("channels_last_group_norm", "x", {"groups": 1009}, "groups"),
        ("channels_last_separable_conv", "residual", {"pads": [40] * 4}, "residual"),
        ("channels_last_separable_conv", "x", {"strides": [1, 3], "residual": None}, "strides"),
        ("channels_last_pool", "x", {"pads": [40] * 4}, "pads"),
        ("channels_last_pool", "x", {"kernel": [99, 99], "whole_map": False}, "kernel"),
        ("channels_last_pool", "x", {"kernel": [2, 2], "whole_map": True}, "whole_map"),
        ("decode_nms", "deltas", {"variance": [1.0] * 3}, "variance"),
        ("deformable_conv", "x", {"deformable_groups": 1009}, "deformable_groups"),
        ("density_prior_box", "x", {"densities": [1] * 9}, "densities"),
        ("distribute_fpn_proposals", "boxes", {"min_level": 60}, "min_level"),
        ("generate_proposals", "scores", {"padded": True, "post_nms_top_n": 0}, "padded"),
        ("interpolate", "x", {"size": [1] * 4}, "size"),
        ("interpolate", "x", {"scale": [1.0] * 4}, "scale"),
        ("interpolate", "x", {"scale": [1e-9], "size_tensor": None, "scale_tensor": None}, "scale"),
        ("interpolate", "x", {"size": [], "scale": [], "size_tensor": None, "scale_tensor": None}, "size"),
        ("matrix_nms", "boxes", {"padded": True, "keep_top_k": -1}, "keep_top_k"),
        ("mine_hard_examples", "cls_loss", {"mining_type": "hard_example", "sample_size": 0}, "sample_size"),
        ("multi_level_roi_align", "maps", {"spatial_scales": [1.0] * 9}, "spatial_scales"),
        ("multiclass_nms", "boxes", {"padded": True, "keep_top_k": -1}, "keep_top_k"),
        ("prepare_image", "size", {"scale": np.ones(2)}, "scale"),
        ("prepare_image", "pixels", {"pixels": np.zeros((2, 2, 5), np.uint8)}, "pixels"),
        (
            "prepare_image",
            "pixels",
            {"pixels": np.zeros((2, 2, 3), np.uint8), "channels": [0, 1, 3]},
            "channels",
        ),
        ("prepare_image", "pixels", {"pixels": np.zeros((0, 2, 4), np.uint8)}, "pixels"),
        ("prepare_image", "pixels", {"pixels": np.zeros((1, 32769, 4), np.uint8)}, "32769"),
        ("prior_box", "x", {"max_sizes": [1.0] * 9}, "max_sizes"),
        ("roi_align", "batch_indices", {"counts": np.int32([7, 0])}, "batch_indices"),
        ("target_assign", "negative_counts", {"negatives": None}, "negatives"),
        ("yolo_box", "x", {"anchors": [1, 2, 3]}, "anchors"),
    ],
)
def test_arguments_that_contradict_each_other(name, key, wrong, named):
    arguments = case_with(name, key)
    assert_names(refusal(name, arguments | wrong, like=arguments), name, named)


def zeros(*shape):
    return np.zeros(shape, f32)


MOST = 2**31 - 1
LARGEST_GRID = {"boxes": zeros(2048, 4), "pooled_height": 1024, "pooled_width": 1024}
PADDED = {"scores": zeros(2, 1, 1), "score_threshold": 0.0, "keep_top_k": MOST, "padded": True}
WIDE = {"x": zeros(0, 0, 40000, 40000), "image": zeros(1, 1, 1, 1)}
TOO_LARGE = {
    "anchor_generator": {"x": WIDE["x"], "anchor_sizes": [1.0], "aspect_ratios": [1.0]},
    "bipartite_match": {"similarity": zeros(0, 2**20), "counts": np.zeros(4096, np.int32)},
    "box_coder": {"targets": zeros(30000, 4), "priors": zeros(30000, 4), "code_type": "encode"},
    "channels_last_conv": {"x": zeros(1, 1, 1, 1), "weight": zeros(1, 1, 1, 1), "pads": [65536] * 4},
    "channels_last_pool": {"x": zeros(1, 1, 1, 1), "mode": "max", "kernel": [65536] * 2, "pads": [65535] * 4},
    "channels_last_separable_conv": {
        "x": zeros(1, 1, 1, 1),
        "depthwise_weight": zeros(1, 1, 3, 3),
        "weight": zeros(1, 1, 1, 1),
        "pads": [65536] * 4,
    },
    "decode_nms": {"deltas": zeros(2, 1, 4), "priors": zeros(1, 4), **PADDED},
    "deformable_conv": {
        "x": zeros(1, 1, 256, 256),
        "offset": zeros(1, 2, 256, 256),
        "weight": zeros(2**15, 1, 1, 1),
    },
    "density_prior_box": {**WIDE, "fixed_sizes": [1.0], "densities": [256], "fixed_ratios": [1.0]},
    "generate_proposals": {
        "scores": zeros(2, 1, 1, 1),
        "deltas": zeros(2, 4, 1, 1),
        "image_info": zeros(2, 2),
        "anchors": zeros(1, 4),
        "post_nms_top_n": MOST,
        "padded": True,
    },
    "interpolate": {"x": zeros(1, 1, 1, 1, 1), "mode": "linear", "size": [MOST] * 3},
    "iou_similarity": {"boxes": zeros(50000, 4), "others": zeros(50000, 4)},
    "matrix_nms": {"boxes": zeros(2, 1, 4), **PADDED},
    "multi_level_roi_align": {"maps": [zeros(1, 1, 1, 1)], "spatial_scales": [1.0], **LARGEST_GRID},
    "multiclass_nms": {"boxes": zeros(2, 1, 4), **PADDED},
    "prepare_image": {"pixels": np.zeros((1, 1, 3), np.uint8), "size": np.int32([32768, 32768])},
    "prior_box": {**WIDE, "min_sizes": [1.0]},
    "psroi_pool": {"x": zeros(1, 2**20, 1, 1), "output_channels": 1, **LARGEST_GRID},
    "roi_align": {"x": zeros(1, 1, 1, 1), **LARGEST_GRID},
    "roi_pool": {"x": zeros(1, 1, 1, 1), **LARGEST_GRID},
    "rotated_iou": {"boxes": zeros(50000, 5), "others": zeros(50000, 5)},
    "rotated_roi_align": {"x": zeros(1, 1, 1, 1), **LARGEST_GRID, "boxes": zeros(2048, 5)},
    "target_assign": {"x": zeros(0, 1, 2**30), "match_indices": np.full((1, 2), -1)},
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_output_past_the_limit(name):
    assert_names(refusal(name, TOO_LARGE[name]), name, MOST)


def test_images_past_the_limit():
    arguments = {"boxes": zeros(65537, 0, 4), "scores": zeros(65537, 1, 0), "score_threshold": 0.0}
    assert_names(refusal("multiclass_nms", arguments), "multiclass_nms", 65537, 65536)
