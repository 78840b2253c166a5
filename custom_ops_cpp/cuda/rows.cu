#include "core/indices.h"
#include "cuda/rows.cuh"

namespace detops::cuda {
namespace {

constexpr int64_t kOpen = int64_t{INT32_MAX} + 1;

using SliceSums = int64_t[kThreads];

// One block, in which each thread takes a slice. The last offset is `total` unless that is kOpen. With
// `fault`, counts that don't sum to it are reported.
__global__ void SumCounts(Indices counts, int size, int64_t total, int32_t* offsets, int32_t* fault) {
  SliceSums& sums = Shared<SliceSums>();
  const int64_t slice = CeilDiv(size, BlockSize());
  const int begin = static_cast<int>(Min<int64_t>(Thread() * slice, size));
  const int end = static_cast<int>(Min<int64_t>(begin + slice, size));
  int64_t sum = 0;
  for (int i = begin; i < end; ++i) {
    if (fault && (counts[i] < 0 || counts[i] > total)) *fault = 1;
    sum += Clamp<int64_t>(counts[i], 0, total);
  }
  sums[Thread()] = sum;
  __syncthreads();
  sum = 0;
  for (int thread = 0; thread < Thread(); ++thread) sum += sums[thread];
  for (int i = begin; i < end; ++i) {
    offsets[i] = static_cast<int32_t>(Min(sum, total));
    sum += Clamp<int64_t>(counts[i], 0, total);
  }
  if (Thread() < BlockSize() - 1) return;
  if (fault && sum != total) *fault = 1;
  offsets[size] = static_cast<int32_t>(total == kOpen ? sum : total);
}

const int32_t* Sum(Context& context, Indices counts, int size, int64_t total, int32_t* fault) {
  int32_t* offsets = context.Scratch<int32_t>(int64_t{size} + 1);
  Launch(context, SumCounts, {1, size <= kThreads ? kWarp : kThreads, sizeof(SliceSums)}, counts, size, total,
         offsets, fault);
  return offsets;
}

}  // namespace

Rows RowsOf(Context& context, const Tensor& rows, const Tensor& counts, int64_t images) {
  const int total = rows.given() ? Dim(rows, 0) : 0;
  if (counts.size() == 0) {
    Ragged(rows, counts, images);  // It has no values to read.
    return Rows::Even(images, total);
  }
  if (context.trusts_counts && images == 1) return Rows::Even(1, total);
  int32_t* fault = context.trusts_counts
                       ? nullptr
                       : context.Fault([&, images] { Ragged(rows, context.OnHost(counts), images); });
  const int size = static_cast<int>(images);
  return {size, total, Sum(context, Indices(counts), size, total, fault), total};
}

Rows RowsOf(Context& context, const Tensor& rows, const Tensor& counts) {
  return RowsOf(context, rows, counts, counts.given() ? counts.size() : 1);
}

Rows PaddedRowsOf(Context& context, const Tensor& rows, const Tensor& counts) {
  const int64_t length = Ragged::PaddedLength(rows, counts);
  if (!context.trusts_counts) CheckIndices(context, counts, 0, length, "numbers of rows");
  return Rows::Even(counts.size(), length);
}

const int32_t* OffsetsOf(Context& context, const int32_t* sizes, int count) {
  return Sum(context, Indices(sizes), count, kOpen, nullptr);
}

Rows PackedRows(Context& context, const int32_t* sizes, int count) {
  const int32_t* offsets = OffsetsOf(context, sizes, count);
  const int total = context.Read(offsets + count, 1)[0];
  return {count, total, offsets, total};
}

void CheckIndices(Context& context, const Tensor& indices, int64_t low, int64_t high, const char* range) {
  if (indices.size() == 0) return;
  int32_t* fault =
      context.Fault([&, low, high, range] { CheckedIndices(context.OnHost(indices), low, high, range); });
  const Indices values(indices);
  ForEach(context, indices.size(), [=] __device__(int i) {
    if (values[i] < low || values[i] > high) *fault = 1;
  });
}

BoxImages ImagesOf(Context& context, const Tensor& boxes, const Tensor& counts, const Tensor& batch_indices,
                   int64_t images) {
  CheckIndices(context, batch_indices, 0, images - 1, "images");
  const Rows rows = batch_indices.given() ? Rows::Even(images, 0) : RowsOf(context, boxes, counts, images);
  context.ReportFaults();
  return {rows, Indices(batch_indices)};
}

}  // namespace detops::cuda
