// Checks of JPEG and PNG files, for a decoder that ends or hangs the process on a bad one.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace detops::images {

// Reads numbers and runs of bytes, and refuses to pass the end.
class Reader {
 public:
  Reader(std::string_view bytes, const char* what) : rest_(bytes), what_(what) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  std::string_view Take(size_t count) {
    if (count > rest_.size()) Refuse(what_, " is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  // Reads an unsigned number, most significant byte first.
  uint32_t Number(size_t bytes) {
    uint32_t number = 0;
    for (const char byte : Take(bytes)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

 private:
  std::string_view rest_;
  const char* what_;
};

struct CheckedFile {
  // The parts of the file that make the picture. Joined, they are a file of the same format.
  std::vector<std::string_view> parts;
  int orientation = 1;
};

inline bool StartsWith(std::string_view bytes, std::string_view start) {
  return bytes.substr(0, start.size()) == start;
}

void CheckSize(int64_t width, int64_t height, int64_t max_pixels);
// The orientation, from 1 to 8, in an Exif block. It is 1 if the block has none or is damaged, since viewers
// show such a photo as it is stored.
int ExifOrientation(std::string_view tiff);

constexpr std::string_view kJpegStart = "\xFF\xD8";
constexpr std::string_view kPngStart = "\x89PNG\r\n\x1A\n";
CheckedFile CheckJpeg(std::string_view file, int64_t max_pixels);
CheckedFile CheckPng(std::string_view file, int64_t max_pixels);

}  // namespace detops::images
