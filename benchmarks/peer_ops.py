"""Other libraries' forms of the ops that Paddle lacks.

Each takes our op's arguments for one image and class, sets itself up, and returns the call to time. That call
gives our op's first output or, for NMS, the boxes that it selects. They need
`pip install openvino shapely torchvision "paddlex[ocr-core]"`.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import openvino
import shapely
import torch
import torchvision
from openvino import opset15
from paddlex.inference.models.text_detection.processors import DBPostProcess

Call = Callable[[], Any]


def _in_degrees(boxes: np.ndarray) -> np.ndarray:
    return np.c_[boxes[:, :4], np.degrees(boxes[:, 4])].astype(np.float32)


def _opencv_boxes(boxes: np.ndarray) -> list[Any]:
    return [((x, y), (w, h), angle) for x, y, w, h, angle in _in_degrees(boxes).tolist()]


def _compiled(make: Callable[..., Any], arrays: list[np.ndarray], threads: int) -> Call:
    inputs = [opset15.parameter(array.shape, array.dtype) for array in arrays]
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = openvino.Model([make(*inputs).output(0)], inputs)
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    for position, array in enumerate(arrays):
        request.set_input_tensor(position, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True)[0]


def shapely_iou(threads: int, boxes: np.ndarray, others: np.ndarray) -> Call:
    a, b = (shapely.polygons([cv2.boxPoints(box) for box in _opencv_boxes(side)]) for side in (boxes, others))

    def call() -> np.ndarray:
        ious, (rows, columns) = np.zeros((len(a), len(b))), shapely.STRtree(b).query(a, "intersects")
        shared = shapely.area(shapely.intersection(a[rows], b[columns]))
        ious[rows, columns] = shared / (shapely.area(a)[rows] + shapely.area(b)[columns] - shared)
        return ious

    return call


def torchvision_iou(threads: int, boxes: np.ndarray, others: np.ndarray) -> Call:
    torch.set_num_threads(threads)
    a, b = (torch.from_numpy(_in_degrees(side * np.float32([1, 1, 1, 1, -1]))) for side in (boxes, others))
    return lambda: torchvision.ops.box_iou(a, b, "cxcywhr")


def openvino_nms(
    threads: int, boxes: np.ndarray, scores: np.ndarray, iou_threshold: float, score_threshold: float
) -> Call:
    limits = np.int64(boxes.shape[1]), np.float32(iou_threshold), np.float32(score_threshold)
    call = _compiled(
        lambda *inputs: opset15.nms_rotated(*inputs, *map(opset15.constant, limits)), [boxes, scores], threads
    )
    return lambda: call()[:, 2]


def opencv_nms(
    threads: int, boxes: np.ndarray, scores: np.ndarray, iou_threshold: float, score_threshold: float
) -> Call:
    rectangles = _opencv_boxes(boxes[0])
    return lambda: cv2.dnn.NMSBoxesRotated(rectangles, scores[0, 0], score_threshold, iou_threshold)


def openvino_roi_align(
    threads: int,
    x: np.ndarray,
    boxes: np.ndarray,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Call:
    settings = pooled_height, pooled_width, sampling_ratio, spatial_scale, True
    return _compiled(
        lambda *inputs: opset15.roi_align_rotated(*inputs, *settings),
        [x, boxes, np.zeros(len(boxes), np.int32)],
        threads,
    )


def opencv_soft_nms(
    threads: int,
    boxes: np.ndarray,
    scores: np.ndarray,
    method: str,
    iou_threshold: float,
    score_threshold: float,
    sigma: float,
) -> Call:
    """It takes whole pixels only. Its call gives the new scores too, before the boxes."""
    rectangles = np.c_[boxes[0, :, :2], boxes[0, :, 2:] - boxes[0, :, :2]].astype(np.int32)
    code = getattr(cv2.dnn, f"SOFT_NMSMETHOD_SOFTNMS_{method.upper()}")
    return lambda: cv2.dnn.softNMSBoxes(
        rectangles, scores[0, 0], score_threshold, iou_threshold, 0, sigma, code
    )


def paddleocr_text_boxes(
    threads: int,
    probabilities: np.ndarray,
    image_size: np.ndarray,
    unclip_ratio: float = 1.5,
    dilate: bool = False,
    score_mode: str = "rectangle",
    max_candidates: int = 1000,
) -> Call:
    """Its call gives the scores too, after the corners."""
    cv2.setNumThreads(threads)
    mode = "fast" if score_mode == "rectangle" else "slow"
    step = DBPostProcess(max_candidates=max_candidates, use_dilation=dilate, score_mode=mode)
    return lambda: step.process(probabilities[0], [*image_size[0].tolist(), 1, 1], 0.3, 0.6, unclip_ratio)
