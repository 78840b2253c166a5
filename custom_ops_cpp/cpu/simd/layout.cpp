// Loops that move or convert values without computing.
#include "core/half.h"
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

DETOPS_INLINE void TransposeSquare(const float* from, size_t from_stride, float* to, size_t to_stride) {
  Floats v[kLanes];
  // Squares of 4 by 4 within 128-bit lanes, where shuffles are cheapest; then those squares change places.
  DETOPS_UNROLL for (int i = 0; i < kLanes; i += 4) {
    Floats a = Load(from + i * from_stride), b = Load(from + (i + 1) * from_stride);
    Floats c = Load(from + (i + 2) * from_stride), d = Load(from + (i + 3) * from_stride);
    ZipPair<4, 1>(a, b);
    ZipPair<4, 1>(c, d);
    ZipPair<4, 2>(a, c);
    ZipPair<4, 2>(b, d);
    v[i] = a;
    v[i + 1] = c;
    v[i + 2] = b;
    v[i + 3] = d;
  }
  DETOPS_UNROLL for (int distance = 4; distance < kLanes; distance *= 2) {
    DETOPS_UNROLL for (int i = 0; i < kLanes; ++i) {
      if (!(i & distance)) UnzipPair<4>(v[i], v[i | distance]);
    }
  }
  DETOPS_UNROLL for (int i = 0; i < kLanes; ++i) Store(v[i], to + i * to_stride);
}

// How much of a side goes through squares. The last square overlaps the one before, unless so little is
// left that copying it one by one is faster.
DETOPS_INLINE size_t SquaredPart(size_t side) {
  return side < kLanes || side % kLanes <= kLanes / 8 ? side - side % kLanes : side;
}

}  // namespace

void Transpose(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
               size_t to_stride) {
  const size_t squared_rows = SquaredPart(rows), squared_columns = SquaredPart(columns);
  // kBlock rows at a time, so that each cache line of the result is written in one go.
  for (size_t band = 0; band < squared_rows; band += kBlock) {
    for (size_t c = 0; c < squared_columns; c += kLanes) {
      const size_t column = Min(c, columns - kLanes);
      for (size_t r = band; r < Min(band + kBlock, squared_rows); r += kLanes) {
        const size_t row = Min(r, rows - kLanes);
        TransposeSquare(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                        to_stride);
      }
    }
  }
  for (size_t column = squared_columns; column < columns; ++column) {
    for (size_t row = 0; row < squared_rows; ++row) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
  for (size_t row = squared_rows; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

void Widen(const uint16_t* from, size_t count, float* to) {
  size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
#elif defined(__aarch64__)
  for (; i + 4 <= count; i += 4) Store(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))), to + i);
#endif
  for (; i < count; ++i) to[i] = HalfToFloat(from[i]);
}

void Narrow(const float* from, size_t count, uint16_t* to) {
  size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  for (; i + 4 <= count; i += 4) vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(Load(from + i))));
#endif
  for (; i < count; ++i) to[i] = FloatToHalf(from[i]);
}

}  // namespace detops::cpu::DETOPS_ISA
