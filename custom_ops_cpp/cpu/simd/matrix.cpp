// The matrix product under every convolution, and what follows it: bias, residual and activation.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

using Activation = ChannelsLastConv::Activation;

template <Activation kActivation>
DETOPS_INLINE Floats Activate(Floats y, float alpha) {
  const Floats zero{};
  if (kActivation == Activation::kRelu) return Max(y, zero);
  if (kActivation == Activation::kRelu6) return Clamp(y, zero, Splat<Floats>(6));
  if (kActivation == Activation::kLeakyRelu) return y < zero ? y * alpha : y;
  if (kActivation == Activation::kHardSwish) {
    return y * Clamp(MultiplyAdd(y, Splat<Floats>(1.0f / 6), Splat<Floats>(0.5f)), zero, Splat<Floats>(1));
  }
  if (kActivation == Activation::kSwish) return y * Sigmoid(y);
  return y;
}

// One vector of filters from `filter` on, of which `count` are real.
template <Activation kActivation>
DETOPS_INLINE void FinishVector(const float* sums, size_t sums_stride, size_t first, size_t pixels,
                                size_t filter, size_t count, const Epilogue& epilogue) {
  // Read once, since the compiler must assume that a store changes them.
  const Floats bias = epilogue.bias ? LoadUpTo(epilogue.bias + filter, count) : Floats{};
  const float* added_first = epilogue.residual_last ? nullptr : epilogue.residual;
  const float* added_last = epilogue.residual_last ? epilogue.residual : nullptr;
  const size_t stride = epilogue.pixel_stride;
  const float alpha = epilogue.alpha;
  float* out = epilogue.out;
  for (size_t pixel = 0, at = first * stride + filter; pixel < pixels; ++pixel, at += stride) {
    Floats y = Load(sums + pixel * sums_stride + filter) + bias;
    if (added_first) y += LoadUpTo(added_first + at, count);
    y = Activate<kActivation>(y, alpha);
    if (added_last) y += LoadUpTo(added_last + at, count);
    StoreUpTo(y, out + at, count);
  }
}

template <Activation kActivation>
void FinishWith(const float* sums, size_t sums_stride, size_t first, size_t pixels, size_t filters,
                const Epilogue& epilogue) {
  size_t f = 0;
  for (; f + kLanes <= filters; f += kLanes) {
    FinishVector<kActivation>(sums, sums_stride, first, pixels, f, kLanes, epilogue);
  }
  if (f < filters) FinishVector<kActivation>(sums, sums_stride, first, pixels, f, filters - f, epilogue);
}

// Memory to fetch while rows are multiplied. It may lie past the end of any array.
struct Lookahead {
  uintptr_t address;
  size_t step;  // Bytes for each step of depth.
};

DETOPS_INLINE void FetchSome(FetchQueue& queue) {
  for (size_t wanted = queue.step; wanted > 0 && queue.next != queue.end;) {
    Span& span = *queue.next;
    const size_t count = Min(wanted, span.count);
    PrefetchToRead(span.first, count);
    span.first += count;
    span.count -= count;
    wanted -= count;
    if (span.count == 0) ++queue.next;
  }
}

template <int kRows, int kVectors>
DETOPS_INLINE void MultiplyRows(const Product& product, size_t row, Lookahead& lookahead) {
  Floats tile[kRows][kVectors] = {};
  if (product.accumulates) {
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = Load(product.sums + (row + r) * product.sums_stride + v * kLanes);
      }
    }
  }
  if (product.epilogue) {
    const Epilogue epilogue = product.epilogue->At(row, 0);
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      PrefetchToWrite(epilogue.out + r * epilogue.pixel_stride, kVectors * kLanes);
      if (epilogue.residual) PrefetchToRead(epilogue.residual + r * epilogue.pixel_stride, kVectors * kLanes);
    }
  }
  const size_t left_stride = product.left_stride, right_stride = product.right_stride, step = lookahead.step;
  const float *left = product.left + row * left_stride, *right = product.right;
  const uintptr_t next_left = reinterpret_cast<uintptr_t>(left) + kRows * left_stride * sizeof(float);
  uintptr_t ahead = lookahead.address;
  for (size_t k = 0, depth = product.depth; k < depth; ++k, ahead += step) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    // The next rows take turns, so that each of their cache lines is asked for.
    __builtin_prefetch(reinterpret_cast<const void*>(next_left + (k % 8 * left_stride + k) * sizeof(float)),
                       0, 3);
    Floats columns[kVectors];
    DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = Load(right + k * right_stride + v * kLanes);
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats factor = Splat<Floats>(left[r * left_stride + k]);
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) tile[r][v] =
          MultiplyAdd(columns[v], factor, tile[r][v]);
    }
  }
  lookahead.address = ahead;
  alignas(64) float unfinished[kRows * kPanel];
  float* sums = product.epilogue ? unfinished : product.sums + row * product.sums_stride;
  const size_t sums_stride = product.epilogue ? kPanel : product.sums_stride;
  DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
    DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) Store(tile[r][v], sums + r * sums_stride + v * kLanes);
  }
  if (product.epilogue) Finish(sums, sums_stride, row, kRows, product.columns, *product.epilogue);
}

template <int kVectors>
void MultiplyColumns(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return MultiplyColumns<kVectors - 1>(product);
  }
  constexpr size_t kLineBytes = kBlock * sizeof(float);
  const size_t passes = (product.rows + kProductRows - 1) / kProductRows;
  Lookahead lookahead{reinterpret_cast<uintptr_t>(product.next_right),
                      Min(kLineBytes, (product.right_stride * sizeof(float) + passes - 1) / passes)};
  for (size_t row = 0; row < product.rows;) {
    // One or two rows by themselves would leave the multipliers waiting, so 7 and 8 are cut in halves.
    const size_t rest = product.rows - row;
    const size_t rows = rest == 7 || rest == 8 ? 4 : Min<size_t>(rest, kProductRows);
    if (product.queue) FetchSome(*product.queue);
    switch (rows) {
      case 1:
        MultiplyRows<1, kVectors>(product, row, lookahead);
        break;
      case 2:
        MultiplyRows<2, kVectors>(product, row, lookahead);
        break;
      case 3:
        MultiplyRows<3, kVectors>(product, row, lookahead);
        break;
      case 4:
        MultiplyRows<4, kVectors>(product, row, lookahead);
        break;
      case 5:
        MultiplyRows<5, kVectors>(product, row, lookahead);
        break;
      default:
        MultiplyRows<kProductRows, kVectors>(product, row, lookahead);
    }
    row += rows;
  }
}

}  // namespace

void Finish(const float* sums, size_t sums_stride, size_t first, size_t pixels, size_t filters,
            const Epilogue& epilogue) {
  // In the order of the enumeration.
  static constexpr FinishFn* kVariants[] = {
      FinishWith<Activation::kNone>,      FinishWith<Activation::kRelu>,      FinishWith<Activation::kRelu6>,
      FinishWith<Activation::kLeakyRelu>, FinishWith<Activation::kHardSwish>, FinishWith<Activation::kSwish>};
  kVariants[static_cast<int>(epilogue.activation)](sums, sums_stride, first, pixels, filters, epilogue);
}

void Multiply(const Product& product) {
  if (product.rows > 0) MultiplyColumns<kPanel / kLanes>(product);
}

}  // namespace detops::cpu::DETOPS_ISA
