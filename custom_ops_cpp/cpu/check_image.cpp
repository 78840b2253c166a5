// CheckImage. The checks themselves are in images/.
#include "cpu/execute.h"
#include "images/image_files.h"

namespace detops::cpu {

void Run(const CheckImage::Attrs& attrs, const CheckImage::Inputs& in, Context& context) {
  const std::string_view file(reinterpret_cast<const char*>(in.encoded.values<uint8_t>()), in.encoded.dim(0));
  const bool is_png = images::StartsWith(file, images::kPngStart);
  if (!is_png && !images::StartsWith(file, images::kJpegStart)) {
    Refuse("the ", file.size(), " bytes of encoded are not a JPEG or PNG file");
  }
  const images::CheckedFile checked =
      is_png ? images::CheckPng(file, attrs.max_pixels) : images::CheckJpeg(file, attrs.max_pixels);
  int64_t size = 0;
  for (const std::string_view part : checked.parts) size += part.size();
  uint8_t* out = context.Output<uint8_t>(CheckImage::kChecked, {size});
  for (const std::string_view part : checked.parts) out = std::copy(part.begin(), part.end(), out);
  *context.Output<int32_t>(CheckImage::kOrientation, {1}) = checked.orientation;
}

}  // namespace detops::cpu
