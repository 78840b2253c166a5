// The vector type of the instruction set that is being built, and the few operations that the compiler's
// vector extensions lack. DETOPS_ISA names the set, and with it this build's namespace.
#pragma once

#include <utility>

#include "cpu/simd/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#ifdef DETOPS_SANITIZED
#define DETOPS_UNROLL  // With a check on each access, unrolled loops take minutes to compile.
#else
#define DETOPS_UNROLL _Pragma("GCC unroll 32")
#endif

namespace detops::cpu::DETOPS_ISA {

#define DETOPS_DECLARE(Name) Name##Fn Name;
DETOPS_FOR_EACH_SIMD_KERNEL(DETOPS_DECLARE)
#undef DETOPS_DECLARE

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
constexpr int kVectorsPerBlock = kBlock / kLanes;

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif
// The columns of a matrix product: as many as the registers hold beside the operands.
constexpr int kPanel = kRegisters / 8 * kLanes;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = IntsLike<Floats>;

DETOPS_INLINE Floats Load(const float* from) {
  Floats value;
  memcpy(&value, from, sizeof value);
  return value;
}

DETOPS_INLINE void Store(Floats value, float* to) { memcpy(to, &value, sizeof value); }

#if defined(__AVX2__) && !defined(__AVX512F__)
DETOPS_INLINE __m256i FirstLanes(size_t count) {
  return BitCast<__m256i>(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count));
}
#endif

// These two touch only the first `count` floats, if that is less than a vector.
DETOPS_INLINE Floats LoadUpTo(const float* from, size_t count) {
  if (count >= kLanes) return Load(from);
#ifdef __AVX512F__
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, FirstLanes(count));
#else
  Floats value{};
  memcpy(&value, from, count * sizeof(float));
  return value;
#endif
}

DETOPS_INLINE void StoreUpTo(Floats value, float* to, size_t count) {
  if (count >= kLanes) return Store(value, to);
#ifdef __AVX512F__
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, FirstLanes(count), value);
#else
  const Floats copy = value;  // Keeps `value` in a register on the usual path.
  memcpy(to, &copy, count * sizeof(float));
#endif
}

// Fused where the processor can. Not for arithmetic that decides which boxes survive.
DETOPS_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats sum) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, sum);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, sum);
#elif defined(__aarch64__)
  return vfmaq_f32(sum, a, b);
#else
  return a * b + sum;
#endif
}

// `sum += a * b` in the register that holds `sum`. Left to itself, GCC moves a long loop's sums between
// registers until some of them spill.
DETOPS_INLINE void Accumulate(Floats a, Floats b, Floats& sum) {
#if defined(__AVX2__) && !defined(__clang__)
  Floats in_register = sum;
  asm("vfmadd231ps %2, %1, %0" : "+v"(in_register) : "v"(a), "v"(b));
  sum = in_register;
#else
  sum = MultiplyAdd(a, b, sum);
#endif
}

// Bit i is set if lane i of a comparison is true.
DETOPS_INLINE uint32_t BitsOf(Ints mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(BitCast<__m512i>(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(BitCast<__m256>(mask));
#elif defined(__x86_64__)
  return _mm_movemask_ps(BitCast<__m128>(mask));
#elif defined(__aarch64__)
  return vaddvq_s32(mask & Ints{1, 2, 4, 8});
#else
  const Ints bits = mask & Ints{1, 2, 4, 8};
  return bits[0] + bits[1] + bits[2] + bits[3];
#endif
}

DETOPS_INLINE uint32_t FirstBits(size_t count) { return count >= kLanes ? ~0u : (1u << count) - 1; }

template <int... kLane>
DETOPS_INLINE Ints LaneNumbers(std::integer_sequence<int, kLane...>) {
  return Ints{kLane...};
}
DETOPS_INLINE Ints LaneNumbers() { return LaneNumbers(std::make_integer_sequence<int, kLanes>()); }

// Lane i of the result is lane Pattern::Source(i) of `a` followed by `b`.
template <class Pattern, int... kLane>
DETOPS_INLINE Floats Shuffle(Floats a, Floats b, std::integer_sequence<int, kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::Source(kLane)...);
#else
  return __builtin_shuffle(a, b, Ints{std::integral_constant<int, Pattern::Source(kLane)>::value...});
#endif
}
template <class Pattern>
DETOPS_INLINE Floats Shuffle(Floats a, Floats b) {
  return Shuffle<Pattern>(a, b, std::make_integer_sequence<int, kLanes>());
}

// Lane i of the result is lane `lanes[i]` of `values`.
DETOPS_INLINE Floats Pick(Floats values, const int32_t* lanes) {
#if defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(0xffff, _mm512_loadu_si512(lanes), values);
#elif defined(__AVX2__)
  return _mm256_permutevar8x32_ps(values, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lanes)));
#elif defined(__aarch64__)
  // The table holds bytes, and those of lane i are 4i to 4i + 3.
  const Ints bytes = vld1q_s32(lanes) * 0x04040404 + 0x03020100;
  return BitCast<Floats>(vqtbl1q_u8(BitCast<uint8x16_t>(values), BitCast<uint8x16_t>(bytes)));
#else
  return Floats{values[lanes[0]], values[lanes[1]], values[lanes[2]], values[lanes[3]]};
#endif
}

// Within each group of lanes, alternates runs from one half of `a` and the same half of `b`.
template <int kGroup, int kRun, int kHalf>
struct Zip {
  static constexpr int Source(int lane) {
    const int run = lane % kGroup / kRun;
    return run % 2 * kLanes + lane / kGroup * kGroup + kHalf * kGroup / 2 + run / 2 * kRun + lane % kRun;
  }
};

// Every other run of `a`, then of `b`.
template <int kRun, int kOdd>
struct Unzip {
  static constexpr int Source(int lane) { return (lane / kRun * 2 + kOdd) * kRun + lane % kRun; }
};

template <int kGroup, int kRun>
DETOPS_INLINE void ZipPair(Floats& a, Floats& b) {
  const Floats low = Shuffle<Zip<kGroup, kRun, 0>>(a, b);
  b = Shuffle<Zip<kGroup, kRun, 1>>(a, b);
  a = low;
}

template <int kRun>
DETOPS_INLINE void UnzipPair(Floats& a, Floats& b) {
  const Floats even = Shuffle<Unzip<kRun, 0>>(a, b);
  b = Shuffle<Unzip<kRun, 1>>(a, b);
  a = even;
}

// The first `count` boxes of x1, y1, x2, y2, ..., as one vector per coordinate.
DETOPS_INLINE BoxOf<Floats> LoadBoxes(const float* from, size_t count) {
  Floats v[4] = {};
  if (count >= kLanes) {
    DETOPS_UNROLL for (int i = 0; i < 4; ++i) v[i] = Load(from + i * kLanes);
  } else {
    Floats padded[4] = {};
    memcpy(padded, from, count * sizeof(Box));
    DETOPS_UNROLL for (int i = 0; i < 4; ++i) v[i] = padded[i];
  }
  UnzipPair<1>(v[0], v[1]);
  UnzipPair<1>(v[2], v[3]);
  UnzipPair<1>(v[0], v[2]);
  UnzipPair<1>(v[1], v[3]);
  return {v[0], v[1], v[2], v[3]};
}

DETOPS_INLINE void StoreBoxes(BoxOf<Floats> boxes, float* to, size_t count) {
  ZipPair<kLanes, 1>(boxes.x1, boxes.x2);
  ZipPair<kLanes, 1>(boxes.y1, boxes.y2);
  ZipPair<kLanes, 1>(boxes.x1, boxes.y1);
  ZipPair<kLanes, 1>(boxes.x2, boxes.y2);
  if (count >= kLanes) {
    Store(boxes.x1, to);
    Store(boxes.y1, to + kLanes);
    Store(boxes.x2, to + 2 * kLanes);
    Store(boxes.y2, to + 3 * kLanes);
  } else {
    const Floats all[4] = {boxes.x1, boxes.y1, boxes.x2, boxes.y2};
    memcpy(to, all, count * sizeof(Box));
  }
}

DETOPS_INLINE BoxOf<Floats> SplatBox(const Box& box) {
  return {Splat<Floats>(box.x1), Splat<Floats>(box.y1), Splat<Floats>(box.x2), Splat<Floats>(box.y2)};
}

}  // namespace detops::cpu::DETOPS_ISA
