// Loops that turn an image's bytes into normalised planes. None uses FMA, since the result is rounded to
// whole levels, where a last bit could make a level's difference between instruction sets.
#include "core/preparation.h"
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

using Quad = float __attribute__((vector_size(4 * kQuad)));

// A vector's worth of bytes. GCC would convert them one at a time.
DETOPS_INLINE Floats LoadBytes(const uint8_t* from) {
#if defined(__AVX512F__)
  const Ints wide = BitCast<Ints>(
      _mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif defined(__AVX2__)
  const Ints wide =
      BitCast<Ints>(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#else
  int32_t word;
  memcpy(&word, from, sizeof word);
#if defined(__x86_64__)
  const __m128i zero = _mm_setzero_si128();
  const Ints wide = BitCast<Ints>(_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(word), zero), zero));
#else
  const Ints wide = ((Ints{} + word) >> Ints{0, 8, 16, 24}) & 0xff;
#endif
#endif
  return __builtin_convertvector(wide, Floats);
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

DETOPS_INLINE Floats ChannelOf(const BoxOf<Floats>& pixels, int channel) {
  if (channel < 2) return channel == 0 ? pixels.x1 : pixels.y1;
  return channel == 2 ? pixels.x2 : pixels.y2;
}

}  // namespace

void BlendByteRows(const uint8_t* image, size_t row_bytes, const Tap* taps, int taps_each, const Tap* next,
                   float* line) {
  constexpr int kVectors = 4;
  size_t i = 0;
  for (; i + kVectors * kLanes <= row_bytes; i += kVectors * kLanes) {
    Floats sums[kVectors] = {};
    for (int t = 0; t < taps_each; ++t) {
      if (i % kLineBytes == 0) __builtin_prefetch(image + next[t].index * row_bytes + i, 0, 2);
      const uint8_t* from = image + taps[t].index * row_bytes + i;
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] +=
          LoadBytes(from + v * kLanes) * taps[t].weight;
    }
    DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) Store(sums[v], line + i + v * kLanes);
  }
  for (; i < row_bytes; ++i) {
    float sum = 0;
    for (int t = 0; t < taps_each; ++t)
      sum += static_cast<float>(image[taps[t].index * row_bytes + i]) * taps[t].weight;
    line[i] = sum;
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

void NormalizePlanes(const ImagePlane* planes, const float* quads, size_t count, float* out,
                     size_t plane_size) {
  const ImagePlane copies[] = {planes[0], planes[1], planes[2]};  // No store can change these.
  for (size_t i = 0; i < count; i += kLanes) {
    const BoxOf<Floats> pixels = LoadBoxes(quads + i * kQuad, count - i);
    DETOPS_UNROLL for (int p = 0; p < PreparationPlan::kPlanes; ++p) {
      StoreUpTo(copies[p].Normalized(ChannelOf(pixels, copies[p].channel)), out + p * plane_size + i,
                count - i);
    }
  }
}

}  // namespace detops::cpu::DETOPS_ISA
