// The matrix product under every dense convolution.
#include "cpu/simd/epilogue.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

constexpr int kSteps = 4;  // Steps of depth between two turns of prefetching.

// The next weights, which are fetched while rows are multiplied. They may lie past the end of any array.
struct Lookahead {
  uintptr_t address;
  size_t bytes;  // For each turn.
};

DETOPS_INLINE void Prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// One pointer serves three rows, since x86 has too few registers to give each its own.
template <int kRows>
class LeftRows {
 public:
  DETOPS_INLINE LeftRows(const float* first, size_t stride) : stride_bytes_(stride * sizeof(float)) {
    DETOPS_UNROLL for (int i = 0; i < kPointers; ++i) at_[i] =
        reinterpret_cast<const char*>(first + 3 * i * stride);
  }

  DETOPS_INLINE float Read(int row, int step) const {
    return reinterpret_cast<const float*>(at_[row / 3] + row % 3 * stride_bytes_)[step];
  }

  DETOPS_INLINE void Advance(int steps) {
    DETOPS_UNROLL for (int i = 0; i < kPointers; ++i) {
      at_[i] += steps * sizeof(float);
      asm("" : "+r"(at_[i]));  // Or the compiler would undo the sharing.
    }
    asm("" : "+r"(stride_bytes_));
  }

 private:
  static constexpr int kPointers = (kRows + 2) / 3;
  const char* at_[kPointers];
  size_t stride_bytes_;
};

template <int kCount, int kRows, int kVectors>
DETOPS_INLINE void AddSteps(LeftRows<kRows>& left, const float*& right, Floats (&tile)[kRows * kVectors]) {
  DETOPS_UNROLL for (int step = 0; step < kCount; ++step, right += kVectors * kLanes) {
    Floats columns[kVectors];
    DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = Load(right + v * kLanes);
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats factor = Splat<Floats>(left.Read(r, step));
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) Accumulate(columns[v], factor, tile[r * kVectors + v]);
    }
  }
  left.Advance(kCount);
}

// For the sums that don't fill the registers or their last vector.
template <int kVectors>
__attribute__((noinline)) void FinishRows(const Floats* sums, size_t rows, size_t columns,
                                          const Epilogue& epilogue) {
  for (size_t row = 0; row < rows; ++row) {
    Floats y[kVectors];
    DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) y[v] = sums[row * kVectors + v];
    Finish(y, epilogue, [&](size_t v) {
      return Place{row, v * kLanes, v + 1 < kVectors ? kLanes : columns - v * kLanes};
    });
  }
}

template <int kRows, int kVectors>
__attribute__((noinline)) void MultiplyRows(const Product& product, size_t row, Lookahead& lookahead) {
  constexpr int kCount = kRows * kVectors, kWidth = kVectors * kLanes;
  constexpr bool kIsFull = kRows == RowsAtOnce(kWidth, kPanel);
  Floats tile[kCount];
  DETOPS_UNROLL for (int i = 0; i < kCount; ++i) {
    tile[i] = product.accumulates ? Load(product.sums + row * kWidth + i * kLanes) : Floats{};
  }
  const size_t stride = product.left.stride, depth = product.left.depth, ahead_bytes = lookahead.bytes;
  const float* right = product.right;
  uintptr_t ahead = lookahead.address;
  for (size_t run = 0; run < product.left.runs; ++run) {
    const float* first = product.left.first + row * stride + run * product.left.run_stride;
    LeftRows<kRows> left(first, stride);
    size_t k = 0;
    for (; k + kBlock <= depth; k += kBlock) {
      // The same cache line of each of the next rows.
      uintptr_t next = reinterpret_cast<uintptr_t>(first) + (kRows * stride + k) * sizeof(float);
      _Pragma("GCC unroll 1") for (int turn = 0; turn < kBlock / kSteps; ++turn) {
        DETOPS_UNROLL for (int i = 0; i * (kBlock / kSteps) < kRows; ++i, next += stride * sizeof(float)) {
          __builtin_prefetch(reinterpret_cast<const void*>(next));
        }
        Prefetch(ahead);
        const uintptr_t fetched = ahead + kLineBytes;
        ahead += ahead_bytes;
        for (uintptr_t more = fetched; more < ahead; more += kLineBytes) Prefetch(more);
        constexpr int kUnrolled = kIsFull ? kSteps : 1;
        _Pragma("GCC unroll 1") for (int step = 0; step < kSteps; step += kUnrolled) {
          AddSteps<kUnrolled, kRows, kVectors>(left, right, tile);
        }
      }
    }
    for (; k < depth; ++k) AddSteps<1, kRows, kVectors>(left, right, tile);
  }
  lookahead.address = ahead;

  if (!product.epilogue) {
    float* sums = product.sums + row * kWidth;
    DETOPS_UNROLL for (int i = 0; i < kCount; ++i) Store(tile[i], sums + i * kLanes);
  } else if (kIsFull && product.columns == kWidth) {
    Finish(tile, product.epilogue->At(row, 0),
           [](size_t i) { return Place{i / kVectors, i % kVectors * kLanes, kLanes}; });
  } else {
    Floats sums[kCount];  // A copy, so that `tile` needs no address.
    DETOPS_UNROLL for (int i = 0; i < kCount; ++i) sums[i] = tile[i];
    FinishRows<kVectors>(sums, kRows, product.columns, product.epilogue->At(row, 0));
  }
}

template <int kRows, int kVectors>
DETOPS_INLINE void MultiplyUpTo(size_t rows, const Product& product, size_t row, Lookahead& lookahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyUpTo<kRows - 1, kVectors>(rows, product, row, lookahead);
  }
  MultiplyRows<kRows, kVectors>(product, row, lookahead);
}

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

DETOPS_INLINE void FetchOutputs(const Epilogue& epilogue, size_t rows, size_t columns) {
  for (size_t at = 0; rows > 0; --rows, at += epilogue.pixel_stride) {
    PrefetchToRead(epilogue.out + at, columns);
    if (epilogue.residual) PrefetchToRead(epilogue.residual + at, columns);
  }
}

template <int kVectors>
void MultiplyColumns(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return MultiplyColumns<kVectors - 1>(product);
  }
  constexpr size_t kWidth = kVectors * kLanes, kRows = RowsAtOnce(kWidth, kPanel);
  const size_t passes = (product.left.rows + kRows - 1) / kRows;
  Lookahead lookahead{reinterpret_cast<uintptr_t>(product.next_right),
                      (kSteps * kWidth * sizeof(float) + passes - 1) / passes};
  for (size_t row = 0, rows; row < product.left.rows; row += rows) {
    // One or two rows by themselves would leave the multipliers waiting, so they share the pass before.
    const size_t rest = product.left.rows - row;
    rows = rest == kRows + 1 || rest == kRows + 2 ? rest / 2 : Min(rest, kRows);
    if (product.queue) FetchSome(*product.queue);
    if (product.epilogue) FetchOutputs(product.epilogue->At(row, 0), rows, kWidth);
    MultiplyUpTo<kRows, kVectors>(rows, product, row, lookahead);
  }
}

}  // namespace

void Multiply(const Product& product) {
  if (product.left.rows > 0) MultiplyColumns<kPanel / kLanes>(product);
}

}  // namespace detops::cpu::DETOPS_ISA
