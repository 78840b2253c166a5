// Arithmetic that gives the same bits for a float, a SIMD vector and a CUDA thread.
//
// That needs contraction into FMA turned off, and our own Exp and Log: each maths library rounds differently,
// and a last bit can decide which box survives.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

// Always inlined, so that the linker can't hand a copy built for one instruction set to another.
#ifdef __CUDACC__
#define DETOPS_INLINE __host__ __device__ __forceinline__
#else
#define DETOPS_INLINE inline __attribute__((always_inline))
#endif

namespace detops {

template <class To, class From>
DETOPS_INLINE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// int32_t, or a vector of as many as T has floats.
template <class T>
using IntsLike = std::conditional_t<std::is_same_v<T, float>, int32_t, decltype(T{} < T{})>;

template <class T>
DETOPS_INLINE T Splat(float value) {
  return value - T{};
}

// Like std::min and std::max, these return `a` if either is NaN.
template <class T>
DETOPS_INLINE T Min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
DETOPS_INLINE T Max(T a, T b) {
  return a < b ? b : a;
}

// The lower bound wins over the upper, and NaN stays.
template <class T>
DETOPS_INLINE T Clamp(T value, T low, T high) {
  return Max(Min(value, high), low);
}

DETOPS_INLINE bool IsFinite(float value) { return value - value == 0; }

// Adding this to a small float rounds it to a whole number, which lands in the low bits.
constexpr float kRounder = 12582912.0f;
constexpr int32_t kRounderBits = 0x4b400000;
// ln 2, split so that a small whole number times the first part is exact.
constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

// Within about one unit in the last place.
template <class T>
DETOPS_INLINE T Exp(T x) {
  const T bounded = Min(Splat<T>(89), Max(Splat<T>(-104), x));
  const T rounded = bounded * 1.44269504f + kRounder;
  const T n = rounded - kRounder;
  const T r = bounded - n * kLn2High - n * kLn2Low;
  const T r2 = r * r;
  const T tail =
      (r * (1.0f / 6) + 0.5f) + r2 * ((r * (1.0f / 120) + 1.0f / 24) + r2 * (r * (1.0f / 5040) + 1.0f / 720));
  // 2^n in two factors, since it may lie outside the normal floats.
  const IntsLike<T> biased = BitCast<IntsLike<T>>(rounded) - (kRounderBits - 254);
  const IntsLike<T> half = biased >> 1;
  const T result = (r2 * tail + r + 1.0f) * BitCast<T>(half << 23) * BitCast<T>((biased - half) << 23);
  return x == x ? result : x;
}

// The logarithm of |x|.
template <class T>
DETOPS_INLINE T LogAbs(T x) {
  using Ints = IntsLike<T>;
  constexpr int32_t kSqrtHalfBits = 0x3f3504f3;
  const T size = BitCast<T>(BitCast<Ints>(x) & 0x7fffffff);
  const auto tiny = size < 1e-30f;
  const Ints bits = BitCast<Ints>(tiny ? size * 16777216.0f : size) - kSqrtHalfBits;
  const T exponent = BitCast<T>((bits >> 23) + kRounderBits) - kRounder - (tiny ? Splat<T>(24) : T{});
  const T mantissa = BitCast<T>((bits & 0x7fffff) + kSqrtHalfBits);
  const T s = (mantissa - 1.0f) / (mantissa + 1.0f), s2 = s * s;
  const T tail = s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9))));
  const T result = exponent * kLn2Low + s * tail + 2.0f * s + exponent * kLn2High;
  return size < INFINITY ? (size > 0.0f ? result : Splat<T>(-INFINITY)) : size;
}

// For a base of 0 or more.
template <class T>
DETOPS_INLINE T Pow(T base, float exponent) {
  return exponent == 0 ? Splat<T>(1) : Exp(exponent * LogAbs(base));
}

// Within about three units in the last place. With -x = n ln 2 + r, exp(r) is taken as Pade's quotient of two
// cubics, which shares the sigmoid's one division.
template <class T>
DETOPS_INLINE T Sigmoid(T x) {
  constexpr float kBiasedRounder = kRounder + 127;  // Leaves the exponent bits of 2^n in the low byte.
  const T bounded = Clamp(x, Splat<T>(-89), Splat<T>(30));
  const T rounded = kBiasedRounder - bounded * 1.44269504f;
  const T n = rounded - kBiasedRounder;
  const T r = n * -kLn2High - bounded - n * kLn2Low, r2 = r * r;
  const T even = r2 * 0.1f + 1.0f, odd = r * (r2 * (1.0f / 120) + 0.5f);
  const T power = BitCast<T>((BitCast<IntsLike<T>>(rounded) & 0xff) << 23);
  return (even - odd) / (even - odd + power * (even + odd));
}

}  // namespace detops
