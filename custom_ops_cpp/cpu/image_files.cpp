#include "cpu/image_files.h"

#include "cpu/execute.h"

namespace detops::images {

void CheckSize(int64_t width, int64_t height, int64_t max_pixels) {
  constexpr int64_t kMaxSide = 32768;
  if (width < 1 || height < 1 || width > kMaxSide || height > kMaxSide || width * height > max_pixels) {
    Refuse("the picture is ", width, " x ", height, "; the limits are 1 to ", kMaxSide, " a side and ",
           max_pixels, " pixels in all");
  }
}

int ExifOrientation(std::string_view tiff) {
  constexpr uint64_t kOrientationTag = 0x0112, kEntryBytes = 12, kLongType = 4;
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
    const uint64_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace detops::images

namespace detops::cpu {

void Run(const CheckImage::Attrs& attrs, const CheckImage::Inputs& in, Context& context) {
  const std::string_view file(static_cast<const char*>(in.encoded.data), in.encoded.dim(0));
  const bool is_png = images::StartsWith(file, images::kPngStart);
  if (!is_png && !images::StartsWith(file, images::kJpegStart)) {
    Refuse("the ", file.size(), " bytes of encoded are not a JPEG or PNG file");
  }
  const images::CheckedFile checked = (is_png ? images::CheckPng : images::CheckJpeg)(file, attrs.max_pixels);
  int64_t size = 0;
  for (const std::string_view part : checked.parts) size += part.size();
  uint8_t* out = context.Output<uint8_t>(CheckImage::kChecked, {size});
  for (const std::string_view part : checked.parts) out = std::copy(part.begin(), part.end(), out);
  *context.Output<int32_t>(CheckImage::kOrientation, {1}) = checked.orientation;
}

}  // namespace detops::cpu
