// Checks the chunks of a PNG file.
//
// libpng reports damage as an error, but only after the decoder has allocated memory that it then leaks.
#include <array>

#include "images/image_files.h"

namespace detops::images {
namespace {

constexpr uint32_t kCrcPolynomial = 0xEDB88320;  // That of CRC-32, with its bits reversed.
constexpr size_t kFieldBytes = 4;                // A chunk is a length, a type, the body and a checksum.

constexpr std::array<uint32_t, 256> kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) {
      table[byte] = (table[byte] >> 1) ^ (table[byte] & 1 ? kCrcPolynomial : 0);
    }
  }
  return table;
}();

uint32_t Crc(std::string_view bytes) {
  uint32_t crc = ~0u;
  for (const char byte : bytes) crc = kCrcOfByte[(crc ^ static_cast<uint8_t>(byte)) & 0xFF] ^ (crc >> 8);
  return ~crc;
}

void CheckHeader(Reader in, int64_t max_pixels) {
  const uint32_t width = in.Number(4), height = in.Number(4);
  CheckSize(width, height, max_pixels);
  in.Take(4);  // The bit depth, colour type, compression and filter.
  // The decoder would return the seven passes as if they were the picture's rows.
  if (in.Number(1) != 0) Refuse("interlaced PNG files are not supported; save it without interlacing");
}

}  // namespace

CheckedFile CheckPng(std::string_view file, int64_t max_pixels) {
  Reader in(file, "the PNG file");
  CheckedFile checked{{in.Take(kPngStart.size())}};
  for (bool first = true;; first = false) {
    const std::string_view from_chunk = in.rest();
    const size_t length = in.Number(kFieldBytes);
    const std::string_view type = in.Take(kFieldBytes), body = in.Take(length);
    const uint32_t crc = in.Number(kFieldBytes);
    if (first != (type == "IHDR")) Refuse("the PNG file is damaged: it must start with its one header");
    if (type == "eXIf") checked.orientation = ExifOrientation(body);
    if (type != "IHDR" && type != "PLTE" && type != "IDAT" && type != "IEND") continue;
    if (crc != Crc(from_chunk.substr(kFieldBytes, kFieldBytes + length))) {
      Refuse("the PNG file is damaged: a checksum is wrong");
    }
    if (first) CheckHeader(Reader(body, "the PNG file's header"), max_pixels);
    checked.parts.push_back(from_chunk.substr(0, length + 3 * kFieldBytes));
    if (type == "IEND") return checked;
  }
}

}  // namespace detops::images
