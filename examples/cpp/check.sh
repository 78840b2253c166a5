#!/bin/sh
# Installs a CMake build of the library, builds the client against it, and compares it with Python on the demo.
# usage: examples/cpp/check.sh LIBRARY_BUILD_FOLDER ONNXRUNTIME_PREFIX
set -eu
here=$(cd "$(dirname "$0")" && pwd)
runtime=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --prefix "$work/sdk" --component sdk
cmake -S "$here" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/sdk;$runtime"
cmake --build "$work/build"

cd "$work"
ort-detops export "$here/../../models/demo" -o demo.onnx --preprocess
python -c 'import sys; from PIL import Image; Image.open(sys.argv[1]).save("photo.ppm")' "$here/../../models/demo/photo.jpg"
build/detect demo.onnx photo.ppm > found.txt
python - <<'END'
import numpy as np

from ort_detops.photos import Detector
from ort_detops.verify import compare

expected = np.array([[each.class_id, each.score, *each.box] for each in Detector("demo.onnx")("photo.ppm")])
found = np.loadtxt("found.txt")
found[:, 2:] = found[:, 2:].clip(0, [900, 600, 900, 600])
print(result := compare(found, expected))
assert result and result.matched > 5
END
