// Loops that turn an image's bytes into normalised planes. None uses FMA, since the result is rounded to
// whole levels, where a last bit could make a level's difference between instruction sets.
#include "core/preparation.h"
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

using Quad = float __attribute__((vector_size(4 * kQuad)));

DETOPS_INLINE Floats ByteOfEachLane(Ints words, int byte) {
  return __builtin_convertvector((words >> (8 * byte)) & 0xff, Floats);
}

// Blends up to a vector of bytes. Its lanes are taken apart by shifts, which every instruction set has, and
// the sums are put back in order once.
DETOPS_INLINE BoxOf<Floats> BlendBytes(const uint8_t* first, size_t row_bytes, const Tap* taps, int taps_each,
                                       size_t count) {
  BoxOf<Floats> sums{};
  for (int t = 0; t < taps_each; ++t) {
    Ints words{};
    memcpy(&words, first + taps[t].index * row_bytes, count);
    sums.x1 += ByteOfEachLane(words, 0) * taps[t].weight;
    sums.y1 += ByteOfEachLane(words, 1) * taps[t].weight;
    sums.x2 += ByteOfEachLane(words, 2) * taps[t].weight;
    sums.y2 += ByteOfEachLane(words, 3) * taps[t].weight;
  }
  return sums;
}

DETOPS_INLINE Quad Weighted(const float* line, size_t channels, Tap tap) {
  Quad pixel;
  memcpy(&pixel, line + tap.index * channels, sizeof pixel);
  return pixel * tap.weight;
}

DETOPS_INLINE void BlendQuadsInline(const float* line, size_t channels, const Tap* taps, int taps_each,
                                    size_t count, float* quads) {
  for (size_t i = 0; i < count; ++i) {
    const Tap* own = taps + i * taps_each;
    Quad sum = Weighted(line, channels, own[0]);
    for (int t = 1; t < taps_each; ++t) sum += Weighted(line, channels, own[t]);
    memcpy(quads + i * kQuad, &sum, sizeof sum);
  }
}

template <Floats BoxOf<Floats>::* kChannel>
void Normalize(const ImagePlane plane, const float* quads, size_t count, float* out) {
  for (size_t i = 0; i < count; i += kLanes) {
    StoreUpTo(plane.Normalized(LoadBoxes(quads + i * kQuad, count - i).*kChannel), out + i, count - i);
  }
}

}  // namespace

void BlendByteRows(const uint8_t* image, size_t row_bytes, const Tap* taps, int taps_each, float* line) {
  size_t i = 0;
  for (; i + sizeof(Ints) <= row_bytes; i += sizeof(Ints)) {
    StoreBoxes(BlendBytes(image + i, row_bytes, taps, taps_each, sizeof(Ints)), line + i, kLanes);
  }
  if (const size_t rest = row_bytes - i) {
    StoreBoxes(BlendBytes(image + i, row_bytes, taps, taps_each, rest), line + i, (rest + kQuad - 1) / kQuad);
  }
}

void BlendQuads(const float* line, size_t channels, const Tap* taps, int taps_each, size_t count,
                float* quads) {
  // The usual filters get loops of a known length.
  if (taps_each == 1) return BlendQuadsInline(line, channels, taps, 1, count, quads);
  if (taps_each == 2) return BlendQuadsInline(line, channels, taps, 2, count, quads);
  if (taps_each == 4) return BlendQuadsInline(line, channels, taps, 4, count, quads);
  BlendQuadsInline(line, channels, taps, taps_each, count, quads);
}

void NormalizeChannel(const ImagePlane& plane, const float* quads, size_t count, float* out) {
  if (plane.channel == 0) return Normalize<&BoxOf<Floats>::x1>(plane, quads, count, out);
  if (plane.channel == 1) return Normalize<&BoxOf<Floats>::y1>(plane, quads, count, out);
  if (plane.channel == 2) return Normalize<&BoxOf<Floats>::x2>(plane, quads, count, out);
  Normalize<&BoxOf<Floats>::y2>(plane, quads, count, out);
}

}  // namespace detops::cpu::DETOPS_ISA
