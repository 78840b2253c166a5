// The limits that docs/ops/conventions.md states. Each is far above real use.
#pragma once

#include <cstdint>

namespace detops {

// In any input or output, with empty axes counted as 1. Every index therefore fits 32 bits.
constexpr int64_t kMaxElements = INT32_MAX;
constexpr int64_t kMaxImages = 65536;
constexpr int64_t kMaxImageSide = 32768;
constexpr int64_t kMaxListLength = 256;
constexpr int64_t kMaxPriorsPerCell = 1 << 20;
constexpr int kMaxSamplesPerBinSide = 4096;

}  // namespace detops
