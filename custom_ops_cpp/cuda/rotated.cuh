// Rotated boxes on the device.
#pragma once

#include "core/rotated.h"
#include "cuda/launch.cuh"

namespace detops::cuda {

// Works out each box's direction once, into scratch memory.
const RotatedBox* RotatedBoxesOf(Context& context, const Tensor& boxes);

}  // namespace detops::cuda
