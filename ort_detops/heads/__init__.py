"""Ready-made graphs: each call adds a whole stage of a detector to a `Graph`."""

from ort_detops.heads.pyramid import fpn_proposals, roi_features
from ort_detops.heads.ssd import SsdLossResult, ssd_detections, ssd_loss
from ort_detops.heads.yolo import yolo_detections

__all__ = ["SsdLossResult", "fpn_proposals", "roi_features", "ssd_detections", "ssd_loss", "yolo_detections"]
