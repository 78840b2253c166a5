#include "images/image_files.h"

namespace detops::images {

void CheckSize(int64_t width, int64_t height, int64_t max_pixels) {
  constexpr int64_t kMaxSide = 32768;
  if (width < 1 || height < 1 || width > kMaxSide || height > kMaxSide || width * height > max_pixels) {
    Refuse("the picture is ", width, " x ", height, "; the limits are 1 to ", kMaxSide, " a side and ",
           max_pixels, " pixels in all");
  }
}

int ExifOrientation(std::string_view tiff) {
  // The header's second word points to a directory: a 2-byte count, and then entries of a 2-byte tag, a
  // 2-byte type, a 4-byte count and a 4-byte value.
  constexpr uint64_t kEntryBytes = 12;
  constexpr uint64_t kTypeAt = 2;
  constexpr uint64_t kValueAt = 8;
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kLongType = 4;
  constexpr uint64_t kOrientations = 8;  // Four turns, each also mirrored.
  const bool little_endian = StartsWith(tiff, "II");
  const auto number = [&](uint64_t at, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[little_endian ? at + bytes - 1 - i : at + i]);
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const uint64_t value = number(entry + kValueAt, number(entry + kTypeAt, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= kOrientations ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace detops::images
