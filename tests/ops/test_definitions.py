"""Every kernel against its NumPy definition."""

import numpy as np
import pytest

from ort_detops.domain.declaration import INDEX
from support.agreement import assert_agree
from support.cases import CASES, SEEDS_BY_SIZE, cases
from support.definitions import define
from support.sessions import OPS_BY_BUILDER, convert_tensors, run

each_op = pytest.mark.parametrize("name", CASES)


def check(name, arguments, seed):
    assert_agree(name, run(name, **arguments), define(name, **arguments), f"seed {seed}")


def test_every_op_on_tensors_of_numbers_has_cases():
    assert set(CASES) == set(OPS_BY_BUILDER) - {"check_image", "text_boxes"}  # These have tests of their own.


@each_op
@pytest.mark.parametrize("size", SEEDS_BY_SIZE)
def test_ordinary_input(name, size):
    for seed, arguments in cases(name, size):
        check(name, arguments, seed)


@each_op
@pytest.mark.parametrize("size", [7, 100])
def test_nan_infinite_inverted_and_enormous_values(name, size):
    for seed, arguments in cases(name, size, seeds=6, strange=True):
        check(name, arguments, seed)


def test_a_kept_box_that_is_both_inverted_and_nan():
    boxes = np.float32([[[5, np.nan, 4, np.nan], [0, 0, 9, 9]]])
    arguments = {"boxes": boxes, "scores": np.float32([[[2, 1]]]), "score_threshold": 0, "normalized": False}
    assert run("multiclass_nms", **arguments)["counts"] == [2]
    check("multiclass_nms", arguments, 0)


@each_op
def test_no_boxes(name):
    for seed, arguments in cases(name, 0, seeds=6):
        check(name, arguments, seed)


@each_op
def test_no_images(name):
    for seed, arguments in cases(name, 0, seeds=2, images=0):
        check(name, arguments, seed)


@each_op
def test_float16_is_float32_rounded_once(name):
    for seed, arguments in cases(name, 17, seeds=4):
        check(name, convert_tensors(name, arguments, "f", np.float16), seed)


@pytest.mark.parametrize(
    "name", [n for n in CASES if any(x.types is INDEX for x in OPS_BY_BUILDER[n].inputs)]
)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_either_type_of_index(name, dtype):
    for seed, arguments in cases(name, 7, seeds=1, images=2):
        check(name, convert_tensors(name, arguments, "i", dtype), seed)


def test_roi_pool_without_its_argmax():
    for seed, arguments in cases("roi_pool", 17):
        wanted = {"out": define("roi_pool", **arguments)["out"]}
        assert_agree("roi_pool", run("roi_pool", only=["out"], **arguments), wanted, f"seed {seed}")
