// TargetAssign and SsdTargetAssign.
#include "core/indices.h"
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

// The checked matches and negatives of a batch.
class Assignment {
 public:
  template <class Inputs>
  Assignment(const Inputs& in, const Tensor& truth)
      : matches_(in.match_indices),
        images_(matches_.dim(0)),
        columns_(matches_.dim(1)),
        rows_(truth, in.counts, images_),
        negative_rows_(in.negatives, in.negative_counts, images_),
        negatives_(CheckedIndices(in.negatives, 0, columns_ - 1, "columns")) {}

  Shape ShapeWith(int64_t depth) const { return {images_, columns_, depth}; }

  // Column m of a match to row i gets truth[i, m mod period], of `depth` values. Negatives are reset last.
  template <class T>
  void Assign(const T* truth, int64_t period, int64_t depth, T mismatch, bool with_negatives, T* out,
              float* weights, Context& context) const {
    context.ParallelRanges(images_, columns_ * (depth + 1), [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) {
        const int64_t first = image * columns_;
        std::fill_n(out + first * depth, columns_ * depth, mismatch);
        std::fill_n(weights + first, columns_, 0.0f);
        ForEachMatch(image, [&](int64_t column, int64_t row) {
          std::copy_n(truth + (row * period + column % period) * depth, depth,
                      out + (first + column) * depth);
          weights[first + column] = 1;
        });
        for (int64_t i = negative_rows_.begin(image); with_negatives && i < negative_rows_.end(image); ++i) {
          std::fill_n(out + (first + negatives_[i]) * depth, depth, mismatch);
          weights[first + negatives_[i]] = 1;
        }
      }
    });
  }

 private:
  template <class Visit>
  void ForEachMatch(int64_t image, const Visit& visit) const {
    const auto scan = [&](const auto* matches) {
      for (int64_t column = 0, first = image * columns_; column < columns_; ++column) {
        const int64_t row = matches[first + column];
        if (row < 0) continue;
        if (row >= rows_.size(image)) {
          RefuseIndex(matches_, first + column, row, -1, rows_.size(image) - 1, "rows of their image");
        }
        visit(column, rows_.begin(image) + row);
      }
    };
    if (matches_.dtype == DType::kInt64) return scan(matches_.values<int64_t>());
    scan(matches_.values<int32_t>());
  }

  const Tensor& matches_;
  int64_t images_, columns_;
  Ragged rows_, negative_rows_;
  std::vector<int32_t> negatives_;
};

template <class T>
void AssignAs(const TargetAssign::Attrs& attrs, const TargetAssign::Inputs& in, Context& context) {
  const Assignment assignment(in, in.x);
  T* out = context.Output<T>(TargetAssign::kOut, assignment.ShapeWith(in.x.dim(2)));
  float* weights = context.Output(TargetAssign::kWeights, assignment.ShapeWith(1));
  assignment.Assign(in.x.values<T>(), in.x.dim(1), in.x.dim(2), static_cast<T>(attrs.mismatch_value), true,
                    out, weights, context);
}

}  // namespace

void Run(const TargetAssign::Attrs& attrs, const TargetAssign::Inputs& in, Context& context) {
  if (in.x.dtype == DType::kInt32) return AssignAs<int32_t>(attrs, in, context);
  if (in.x.dtype == DType::kInt64) return AssignAs<int64_t>(attrs, in, context);
  AssignAs<float>(attrs, in, context);
}

void Run(const SsdTargetAssign::Attrs& attrs, const SsdTargetAssign::Inputs& in, Context& context) {
  const Assignment assignment(in, in.encoded_boxes);
  const std::vector<int32_t> truth = CheckedIndices(in.labels, INT32_MIN, INT32_MAX, "int32 values");
  float* boxes = context.Output(SsdTargetAssign::kBoxes, assignment.ShapeWith(4));
  float* box_weights = context.Output(SsdTargetAssign::kBoxWeights, assignment.ShapeWith(1));
  int32_t* labels = context.Output<int32_t>(SsdTargetAssign::kLabels, assignment.ShapeWith(1));
  float* label_weights = context.Output(SsdTargetAssign::kLabelWeights, assignment.ShapeWith(1));
  assignment.Assign(in.encoded_boxes.floats(), in.encoded_boxes.dim(1), 4, 0.0f, false, boxes, box_weights,
                    context);
  assignment.Assign(truth.data(), 1, 1, attrs.background_label, true, labels, label_weights, context);
}

}  // namespace detops::cpu
