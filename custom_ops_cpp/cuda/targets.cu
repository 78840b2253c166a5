// TargetAssign and SsdTargetAssign.
#include "core/indices.h"
#include "cuda/execute.h"
#include "cuda/rows.cuh"

namespace detops::cuda {
namespace {

// The checked matches and negatives of a batch. A cell is image * columns + column.
struct Assignment {
  int columns;
  Indices matches;
  Rows rows;
  const int32_t* is_negative;  // For each cell; null if none is.

  int cells() const { return rows.images * columns; }
  Shape ShapeWith(int64_t depth) const { return {rows.images, columns, depth}; }

  // The row that a cell is matched to, counted through the batch; -1 for none.
  __device__ int RowOf(int cell) const {
    const int image = cell / columns;
    const int64_t row = matches[cell];
    return row >= 0 && row < rows.size(image) ? rows.begin(image) + static_cast<int>(row) : -1;
  }
  __device__ bool IsNegative(int cell) const { return is_negative && is_negative[cell]; }
};

void ExplainMatches(const Tensor& matches, const Ragged& rows) {
  for (int64_t cell = 0; cell < matches.size(); ++cell) {
    const int64_t row = IndexAt(matches, cell), size = rows.size(cell / matches.dim(1));
    if (row >= size) RefuseIndex(matches, cell, row, -1, size - 1, "rows of their image");
  }
}

Assignment AssignmentOf(Context& context, const Tensor& truth, const Tensor& matches, const Tensor& counts,
                        const Tensor& negatives, const Tensor& negative_counts) {
  const int images = Dim(matches, 0), columns = Dim(matches, 1);
  const Rows rows = RowsOf(context, truth, counts, images);
  const Rows negative_rows = RowsOf(context, negatives, negative_counts, images);
  CheckIndices(context, negatives, 0, columns - 1, "columns");
  int32_t* is_negative = context.Zeros(negative_rows.total > 0 ? matches.size() : 0);
  const Indices listed(negatives);
  ForEach(context, negative_rows.total, [=] __device__(int i) {
    if (listed[i] >= 0 && listed[i] < columns) {
      is_negative[negative_rows.ImageOf(i) * columns + listed[i]] = 1;
    }
  });

  const Assignment assignment{columns, Indices(matches), rows, is_negative};
  int32_t* fault = context.Fault([&, images] {
    ExplainMatches(context.OnHost(matches), Ragged(truth, context.OnHost(counts), images));
  });
  ForEach(context, matches.size(), [=] __device__(int cell) {
    if (assignment.matches[cell] >= rows.size(cell / columns)) *fault = 1;
  });
  return assignment;
}

// Values of any type are copied as bits.
template <class Bits>
void AssignBits(Context& context, const Assignment& assignment, const Tensor& x, Bits mismatch) {
  const int period = Dim(x, 1), depth = Dim(x, 2);
  const Bits* truth = static_cast<const Bits*>(x.data);
  Bits* out = context.Output<Bits>(TargetAssign::kOut, assignment.ShapeWith(depth));
  ForEach(context, assignment.cells() * depth, [=] __device__(int i) {
    const int cell = i / depth;
    const int row = assignment.IsNegative(cell) ? -1 : assignment.RowOf(cell);
    out[i] =
        row < 0 ? mismatch : truth[(row * period + cell % assignment.columns % period) * depth + i % depth];
  });
}

}  // namespace

void Run(const TargetAssign::Attrs& attrs, const TargetAssign::Inputs& in, Context& context) {
  const Assignment assignment =
      AssignmentOf(context, in.x, in.match_indices, in.counts, in.negatives, in.negative_counts);
  const int32_t mismatch = attrs.mismatch_value;
  if (in.x.dtype == DType::kInt64) {
    AssignBits(context, assignment, in.x, int64_t{mismatch});
  } else if (in.x.dtype == DType::kFloat16) {
    AssignBits(context, assignment, in.x, FloatToHalf(static_cast<float>(mismatch)));
  } else {
    AssignBits(context, assignment, in.x,
               in.x.dtype == DType::kInt32 ? mismatch : BitCast<int32_t>(static_cast<float>(mismatch)));
  }
  float* weights = context.Output<float>(TargetAssign::kWeights, assignment.ShapeWith(1));
  ForEach(context, assignment.cells(), [=] __device__(int cell) {
    weights[cell] = assignment.IsNegative(cell) || assignment.RowOf(cell) >= 0 ? 1 : 0;
  });
}

void Run(const SsdTargetAssign::Attrs& attrs, const SsdTargetAssign::Inputs& in, Context& context) {
  const Assignment assignment =
      AssignmentOf(context, in.encoded_boxes, in.match_indices, in.counts, in.negatives, in.negative_counts);
  if (in.labels.dtype == DType::kInt64) {
    CheckIndices(context, in.labels, INT32_MIN, INT32_MAX, "int32 values");
  }
  const FloatOutput boxes = context.Output(SsdTargetAssign::kBoxes, assignment.ShapeWith(4));
  const FloatOutput box_weights = context.Output(SsdTargetAssign::kBoxWeights, assignment.ShapeWith(1));
  int32_t* labels = context.Output<int32_t>(SsdTargetAssign::kLabels, assignment.ShapeWith(1));
  const FloatOutput label_weights = context.Output(SsdTargetAssign::kLabelWeights, assignment.ShapeWith(1));
  const Floats encoded(in.encoded_boxes);
  const Indices truth(in.labels);
  const int background = attrs.background_label, columns = assignment.columns;
  ForEach(context, assignment.cells(), [=] __device__(int cell) {
    const int row = assignment.RowOf(cell);
    const bool matched = row >= 0, negative = assignment.IsNegative(cell);
    boxes.SetBox(cell, matched ? encoded.BoxAt(row * columns + cell % columns) : Box{});
    box_weights.Set(cell, matched ? 1 : 0);
    labels[cell] = matched && !negative ? static_cast<int32_t>(truth[row]) : background;
    label_weights.Set(cell, matched || negative ? 1 : 0);
  });
}

}  // namespace detops::cuda
