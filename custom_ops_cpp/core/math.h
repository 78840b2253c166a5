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

template <class T>
DETOPS_INLINE T Abs(T value) {
  return Max(value, -value);
}

// Limits a value to a range. The lower bound wins over the upper, and NaN stays.
template <class T>
DETOPS_INLINE T Clamp(T value, T low, T high) {
  return Max(Min(value, high), low);
}

DETOPS_INLINE bool IsFinite(float value) { return value - value == 0; }

// The parts of a float's bits.
constexpr uint32_t kFloatMagnitudeBits = 0x7fffffff;  // All but the sign.
constexpr uint32_t kFloatInfinityBits = 0x7f800000;
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

// Adding this to a small float rounds it to a whole number, which lands in the low bits.
constexpr float kRounder = 0x1.8p23f;
constexpr int32_t kRounderBits = 0x4b400000;
constexpr float kLog2E = 1.44269504f;
// ln 2, split so that a small whole number times the first part is exact.
constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

// e^x, within about one unit in the last place. With x = n ln 2 + r, it is 2^n times a series for e^r.
template <class T>
DETOPS_INLINE T Exp(T x) {
  constexpr float kInfiniteFrom = 89, kZeroFrom = -104;
  const T bounded = Min(Splat<T>(kInfiniteFrom), Max(Splat<T>(kZeroFrom), x));
  const T rounded = bounded * kLog2E + kRounder;
  const T n = rounded - kRounder;
  const T r = bounded - n * kLn2High - n * kLn2Low;
  const T r2 = r * r;
  const T tail =
      (r * (1.0f / 6) + 0.5f) + r2 * ((r * (1.0f / 120) + 1.0f / 24) + r2 * (r * (1.0f / 5040) + 1.0f / 720));
  // 2^n in two factors, since it may lie outside the normal floats.
  const IntsLike<T> biased = BitCast<IntsLike<T>>(rounded) - (kRounderBits - 2 * kExponentBias);
  const IntsLike<T> half = biased >> 1;
  const T result = (r2 * tail + r + 1.0f) * BitCast<T>(half << kMantissaBits) *
                   BitCast<T>((biased - half) << kMantissaBits);
  return x == x ? result : x;
}

// The logarithm of |x|. With |x| = 2^n m and m near 1, it is n ln 2 plus a series in (m - 1) / (m + 1).
template <class T>
DETOPS_INLINE T LogAbs(T x) {
  using Ints = IntsLike<T>;
  constexpr int32_t kSqrtHalfBits = 0x3f3504f3;
  const T size = BitCast<T>(BitCast<Ints>(x) & static_cast<int32_t>(kFloatMagnitudeBits));
  const auto tiny = size < 1e-30f;  // It may be subnormal, so it is first scaled by 2^24.
  const Ints bits = BitCast<Ints>(tiny ? size * 0x1p24f : size) - kSqrtHalfBits;
  const T exponent =
      BitCast<T>((bits >> kMantissaBits) + kRounderBits) - kRounder - (tiny ? Splat<T>(24) : T{});
  const T mantissa = BitCast<T>((bits & ((1 << kMantissaBits) - 1)) + kSqrtHalfBits);
  const T s = (mantissa - 1.0f) / (mantissa + 1.0f);
  const T s2 = s * s;
  const T tail = s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9))));
  const T result = exponent * kLn2Low + s * tail + 2.0f * s + exponent * kLn2High;
  return size < INFINITY ? (size > 0.0f ? result : Splat<T>(-INFINITY)) : size;
}

// base^exponent, for a base of 0 or more.
template <class T>
DETOPS_INLINE T Pow(T base, float exponent) {
  return exponent == 0 ? Splat<T>(1) : Exp(exponent * LogAbs(base));
}

// 1 / (1 + e^-x), within about three units in the last place. With -x = n ln 2 + r, e^r is taken as Pade's
// quotient of two cubics, which shares the sigmoid's one division.
template <class T>
DETOPS_INLINE T Sigmoid(T x) {
  constexpr float kBiasedRounder =
      kRounder + kExponentBias;  // Leaves the exponent bits of 2^n in the low byte.
  constexpr float kZeroFrom = -89, kOneFrom = 30;
  const T bounded = Clamp(x, Splat<T>(kZeroFrom), Splat<T>(kOneFrom));
  const T rounded = kBiasedRounder - bounded * kLog2E;
  const T n = rounded - kBiasedRounder;
  const T r = n * -kLn2High - bounded - n * kLn2Low;
  const T r2 = r * r;
  const T even = r2 * 0.1f + 1.0f, odd = r * (r2 * (1.0f / 120) + 0.5f);
  const T power = BitCast<T>((BitCast<IntsLike<T>>(rounded) & 0xff) << kMantissaBits);
  return (even - odd) / (even - odd + power * (even + odd));
}

// The direction of an angle.
struct Turn {
  float cos, sin;

  // With angle = n pi / 2 + r, each is a series in r, summed in double precision. NaN unless it is finite.
  DETOPS_INLINE static Turn Of(float angle) {
    constexpr double kQuarterTurn = 1.5707963267948966;
    const double quarters = angle * (1 / kQuarterTurn), n = rint(quarters);
    const double r = (quarters - n) * kQuarterTurn, r2 = r * r;
    double even = 1, odd = 1;
    for (int power = 12; power > 0; power -= 2) {
      even = 1 - even * r2 * (1.0 / (power * (power - 1)));
      odd = 1 - odd * r2 * (1.0 / (power * (power + 1)));
    }
    const float c = static_cast<float>(even), s = static_cast<float>(odd * r);
    const double quadrant = n - 4 * floor(n / 4);
    if (quadrant < 2) return quadrant == 0 ? Turn{c, s} : Turn{-s, c};
    return quadrant == 2 ? Turn{-c, -s} : Turn{s, -c};
  }
};

}  // namespace detops
