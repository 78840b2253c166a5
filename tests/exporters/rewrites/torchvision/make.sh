#!/bin/sh
# Remakes the models in this folder. Needs torch, torchvision and onnxscript.
set -e
cd "$(dirname "$0")"
export_to() { python ../../../../benchmarks/torchvision_models.py --tiny "$@"; }
export_to opset11 faster_rcnn --opset 11
export_to opset17 mask_rcnn pooling --opset 17
export_to dynamo pooling --exporter dynamo
gzip -9nf ./*/*.onnx
