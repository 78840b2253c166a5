import multiprocessing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ort_detops import BuildError, InputError, numpy_ops
from support.agreement import assert_agree
from support.cases import CASES, cases
from support.definitions import define
from support.sessions import name_outputs

BOXES = np.float32([[0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30]])


@pytest.mark.parametrize("name", CASES)
def test_every_op(name):
    for seed, arguments in cases(name, 7, seeds=3):
        got = name_outputs(name, getattr(numpy_ops, name)(**arguments))
        assert_agree(name, got, define(name, **arguments), f"seed {seed}")


@pytest.mark.parametrize(
    "boxes",
    [
        BOXES.tolist(),
        BOXES.astype(int).tolist(),
        BOXES.astype(np.float64),
        BOXES.astype(">f4"),
        np.asfortranarray(BOXES),
        np.c_[BOXES, BOXES][:, 4:],
        BOXES[::-1].copy()[::-1],
    ],
)
def test_arrays_as_users_have_them(boxes):
    assert_array_equal(numpy_ops.box_clip(boxes, [[26, 26, 1]], np.array([3], ">i4")), BOXES.clip(0, 25))


def test_an_empty_list_is_no_boxes():
    assert numpy_ops.iou_similarity([], BOXES).shape == (0, 3)


def test_errors_name_the_call_and_are_not_logged(capfd):
    with pytest.raises(BuildError, match=r"^nms: iou_threshold must be a number, got None"):
        numpy_ops.nms(BOXES, iou_threshold=None)
    with pytest.raises(BuildError, match=r"^nms: boxes must have shape \[M, 4\], got \[4\]"):
        numpy_ops.nms(BOXES[0], iou_threshold=0.5)
    with pytest.raises(InputError, match=r"^box_clip: counts .*7.*3"):
        numpy_ops.box_clip(BOXES, [[26, 26, 1]], [7])
    assert_array_equal(numpy_ops.box_clip(BOXES, [[26, 26, 1]], [3]), BOXES.clip(0, 25))
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_the_forked_worker_of_a_data_loader():
    wanted = numpy_ops.iou_similarity(BOXES, BOXES)
    with multiprocessing.get_context("fork").Pool(1) as workers:
        assert_array_equal(workers.apply_async(numpy_ops.iou_similarity, (BOXES, BOXES)).get(60), wanted)
