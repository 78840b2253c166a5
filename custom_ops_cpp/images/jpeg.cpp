// Checks the segments of a JPEG file.
//
// Refuses what libjpeg treats as fatal, and a file that ends early. Damage inside a scan is only a warning.
#include <algorithm>
#include <array>
#include <bitset>

#include "images/image_files.h"

namespace detops::images {
namespace {

enum Marker : uint32_t {
  kBaseline = 0xC0,
  kExtended = 0xC1,
  kProgressive = 0xC2,
  kHuffmanTables = 0xC4,
  kLastFrameKind = 0xCF,
  kFirstRestart = 0xD0,
  kLastRestart = 0xD7,
  kEndOfImage = 0xD9,
  kScan = 0xDA,
  kQuantizationTables = 0xDB,
  kRestartInterval = 0xDD,
  kJfif = 0xE0,
  kExif = 0xE1,
  kAdobe = 0xEE,
  kComment = 0xFE,
};

// The limits of the JPEG standard.
constexpr uint32_t kCoefficients = 64;  // In a block of 8 x 8.
constexpr uint32_t kTablesOfEachKind = 4;
constexpr uint32_t kMaxSamplingFactor = 4;
constexpr uint32_t kMaxBlocksPerUnit = 10;  // In the smallest unit of an interleaved scan.
constexpr int kMaxCodeBits = 16;
constexpr uint32_t kMaxSymbols = 256;
constexpr uint32_t kDcSymbols = 16;
constexpr uint32_t kMaxLowBit = 13;  // The most bits that a progressive scan may leave for later ones.

constexpr int kMaxScans = 100;  // Encoders write up to about 20, and each costs a pass over the picture.
constexpr std::string_view kWholeBlockScan{"\x00\x3F\x00", 3};  // Coefficients 0 to 63, with all their bits.
constexpr std::string_view kExifStart{"Exif\0\0", 6};

void Require(bool condition, const char* problem) {
  if (!condition) Refuse("the JPEG file is damaged: ", problem);
}

// Many header bytes hold two numbers of four bits.
uint32_t HighNibble(uint32_t byte) { return byte >> 4; }
uint32_t LowNibble(uint32_t byte) { return byte & 0xF; }

struct Component {
  uint32_t id, width, height, quantization_table;
};

// The tables and the frame that the segments so far have defined.
class Headers {
 public:
  void ReadFrame(Reader in, bool progressive, int64_t max_pixels) {
    Require(components_.empty(), "it has two frames");
    progressive_ = progressive;
    const uint32_t bits = in.Number(1);
    const uint32_t height = in.Number(2);
    const uint32_t width = in.Number(2);
    const uint32_t count = in.Number(1);
    if (bits != 8) Refuse("JPEG files with ", bits, " bits a sample are not supported");
    CheckSize(width, height, max_pixels);
    Require(count == 1 || count == 3 || count == 4, "it is not grey, colour or CMYK");
    uint32_t widest = 1, highest = 1;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t id = in.Number(1), sampling = in.Number(1);
      Require(Find(id) == components_.end(), "two components have one number");
      components_.push_back({id, HighNibble(sampling), LowNibble(sampling), in.Number(1)});
      widest = std::max(widest, HighNibble(sampling));
      highest = std::max(highest, LowNibble(sampling));
    }
    for (const Component& each : components_) {
      Require(each.width && each.height && widest <= kMaxSamplingFactor && highest <= kMaxSamplingFactor &&
                  widest % each.width == 0 && highest % each.height == 0,
              "its sampling factors are invalid");
    }
    Require(in.done(), "its frame header is too long");
    if (components_[0].id == 'r') Refuse("JPEG files in big-gamut RGB are not supported");
  }

  void ReadQuantizationTables(Reader in) {
    while (!in.done()) {
      const uint32_t kind = in.Number(1);
      const uint32_t wide = HighNibble(kind);
      const uint32_t index = LowNibble(kind);
      Require(wide <= 1 && index < kTablesOfEachKind, "a quantization table has a bad number");
      in.Take(wide ? 2 * kCoefficients : kCoefficients);
      quantization_tables_.set(index);
    }
  }

  void ReadHuffmanTables(Reader in) {
    while (!in.done()) {
      const uint32_t kind = in.Number(1);
      const uint32_t is_ac = HighNibble(kind);
      const uint32_t index = LowNibble(kind);
      Require(is_ac <= 1 && index < kTablesOfEachKind, "a Huffman table has a bad number");
      uint32_t symbols = 0, next_code = 0;
      for (int length = 1; length <= kMaxCodeBits; ++length) {
        const uint32_t count = in.Number(1);
        symbols += count;
        next_code = next_code * 2 + count;
        Require(next_code < (1u << length) && symbols <= kMaxSymbols, "a Huffman table has too many codes");
      }
      while (symbols--) Require(in.Number(1) < kDcSymbols || is_ac, "a Huffman table has a bad symbol");
      huffman_tables_[is_ac].set(index);
    }
  }

  void ReadScan(Reader in) {
    Require(!components_.empty(), "a scan comes before the frame");
    Require(!complete_, "it has a scan too many");
    if (++scans_ > kMaxScans) Refuse("the JPEG file has more than the limit of ", kMaxScans, " scans");
    const uint32_t count = in.Number(1);
    Reader members(in.Take(2 * count), "a JPEG scan");
    const uint32_t first = in.Number(1);
    const uint32_t last = in.Number(1);
    const uint32_t bits = in.Number(1);
    Require(in.done() && count >= 1 && count <= components_.size(), "a scan's header is invalid");
    const uint32_t high_bit = HighNibble(bits), low_bit = LowNibble(bits);
    if (progressive_) {
      const bool valid_band = first == 0 ? last == 0 : first <= last && last < kCoefficients && count == 1;
      Require(valid_band && low_bit <= kMaxLowBit && (high_bit == 0 || high_bit == low_bit + 1),
              "a progressive scan is invalid");
    }
    const bool uses_dc = !progressive_ || (first == 0 && high_bit == 0);
    const bool uses_ac = !progressive_ || first > 0;
    uint32_t blocks = 0;
    std::bitset<256> seen;
    while (!members.done()) {
      const uint32_t id = members.Number(1), tables = members.Number(1);
      const auto component = Find(id);
      Require(component != components_.end() && !seen[id], "a scan names a wrong component");
      seen.set(id);
      blocks += component->width * component->height;
      Require(quantization_tables_[component->quantization_table], "a quantization table is missing");
      if ((uses_dc && !huffman_tables_[0][HighNibble(tables)]) ||
          (uses_ac && !huffman_tables_[1][LowNibble(tables)])) {
        Refuse("the JPEG file lacks a Huffman table: it is damaged, or a bare Motion JPEG frame");
      }
    }
    Require(count == 1 || blocks <= kMaxBlocksPerUnit, "its sampling factors are too large");
    complete_ = !progressive_ && scans_ == 1 && count == components_.size();
  }

  bool progressive() const { return progressive_; }
  bool has_scan() const { return scans_ > 0; }

 private:
  std::vector<Component>::const_iterator Find(uint32_t id) const {
    return std::find_if(components_.begin(), components_.end(), [&](auto& each) { return each.id == id; });
  }

  std::vector<Component> components_;
  std::bitset<256> quantization_tables_;
  std::array<std::bitset<16>, 2> huffman_tables_;
  bool progressive_ = false, complete_ = false;
  int scans_ = 0;
};

// Takes the bytes up to the next marker that is not part of a scan's data.
std::string_view TakeToMarker(Reader& in) {
  const std::string_view bytes = in.rest();
  for (size_t at = bytes.find('\xFF'); at < bytes.size() - 1 && !bytes.empty();
       at = bytes.find('\xFF', at + 1)) {
    const uint8_t next = bytes[at + 1];
    if (next != 0 && next != 0xFF && (next < kFirstRestart || next > kLastRestart)) return in.Take(at);
  }
  Refuse("the JPEG file is cut short");
}

}  // namespace

CheckedFile CheckJpeg(std::string_view file, int64_t max_pixels) {
  Reader in(file, "the JPEG file");
  CheckedFile checked{{in.Take(kJpegStart.size())}};
  Headers headers;
  bool has_exif = false;
  while (true) {
    TakeToMarker(in);  // Some cameras leave stray bytes between segments.
    const std::string_view from_marker = in.rest();
    const uint32_t marker = in.Number(2) & 0xFF;
    if (marker == kEndOfImage) {
      Require(headers.has_scan(), "it holds no picture");
      checked.parts.push_back(from_marker.substr(0, 2));
      return checked;
    }
    const uint32_t length = in.Number(2);
    Require(length >= 2, "a segment has a bad length");
    const std::string_view body = in.Take(length - 2);
    const std::string_view whole = from_marker.substr(0, length + 2);
    const Reader segment(body, "a segment of the JPEG file");
    switch (marker) {
      case kBaseline:
      case kExtended:
      case kProgressive:
        headers.ReadFrame(segment, marker == kProgressive, max_pixels);
        break;
      case kQuantizationTables:
        headers.ReadQuantizationTables(segment);
        break;
      case kHuffmanTables:
        headers.ReadHuffmanTables(segment);
        break;
      case kRestartInterval:
        Require(body.size() == 2, "its restart interval is invalid");
        break;
      case kScan:
        headers.ReadScan(segment);
        // Some cameras zero these three bytes of a sequential scan, which libjpeg 9 reads as a block size.
        checked.parts.push_back(whole.substr(0, whole.size() - 3));
        checked.parts.push_back(headers.progressive() ? whole.substr(whole.size() - 3) : kWholeBlockScan);
        checked.parts.push_back(TakeToMarker(in));
        continue;
      case kJfif:
      case kAdobe:  // These two tell the colour space.
        break;
      default:
        if (marker > kProgressive && marker <= kLastFrameKind) {
          Refuse("lossless, hierarchical and arithmetic-coded JPEG files are not supported");
        }
        Require(marker >= kJfif && marker <= kComment, "it has an unknown segment");
        if (marker == kExif && !has_exif && StartsWith(body, kExifStart)) {
          checked.orientation = ExifOrientation(body.substr(kExifStart.size()));
          has_exif = true;
        }
        continue;
    }
    checked.parts.push_back(whole);
  }
}

}  // namespace detops::images
