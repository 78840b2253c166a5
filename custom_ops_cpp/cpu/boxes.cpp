// BoxCoder, BoxClip, BoxDecoderAndAssign, IouSimilarity, RotatedIou and YoloBox.
#include "core/indices.h"
#include "cpu/delta_factors.h"
#include "cpu/execute.h"
#include "cpu/rotated_blocks.h"

namespace detops::cpu {
namespace {

// Calls `task(row, first column, columns)` on pieces of a table, so that one long row is shared out too.
template <class Task>
void ForRowPieces(Context& context, int64_t rows, int64_t columns, int64_t cost, const Task& task) {
  context.ParallelRanges(rows * columns, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / columns; row * columns < end; ++row) {
      const int64_t first = std::max(begin - row * columns, int64_t{0});
      task(row, first, std::min(end - row * columns, columns) - first);
    }
  });
}

}  // namespace

void Run(const BoxCoder::Attrs& attrs, const BoxCoder::Inputs& in, Context& context) {
  const bool encode = attrs.code_type == BoxCoder::CodeType::kEncode;
  const int64_t rows = in.targets.dim(0);
  const int64_t columns = encode ? in.priors.dim(0) : in.targets.dim(1);
  float* out = context.Output(BoxCoder::kOut, {rows, columns, 4});
  const float offset = attrs.box_normalized ? 0 : 1;
  const float *priors = in.priors.floats(), *targets = in.targets.floats();
  const DeltaFactors factors(in.prior_variances, attrs.variance);
  ForRowPieces(context, rows, columns, 4, [&](int64_t row, int64_t first, int64_t count) {
    const int64_t at = 4 * (row * columns + first);
    if (encode) {
      Simd().EncodeBoxes({priors + 4 * first, false}, factors.From(first), targets + 4 * row, count, offset,
                         out + at);
    } else if (attrs.axis == 0) {
      Simd().DecodeBoxes({priors + 4 * first, false}, factors.From(first), targets + at, count, offset,
                         INFINITY, out + at);
    } else {
      Simd().DecodeBoxes({priors + 4 * row, true}, {factors.Of(row), true}, targets + at, count, offset,
                         INFINITY, out + at);
    }
  });
}

void Run(const BoxClip::Attrs&, const BoxClip::Inputs& in, Context& context) {
  const Ragged rows(in.boxes, in.counts, in.image_info.dim(0));
  float* out = context.Output(BoxClip::kOut, in.boxes.shape);
  const int64_t per_row = in.boxes.rank() == 3 ? in.boxes.dim(1) : 1;
  for (int64_t image = 0; image < rows.images(); ++image) {
    const float* info = in.image_info.floats() + 3 * image;
    const float max_x = LastPixel(info[1], info[2]), max_y = LastPixel(info[0], info[2]);
    const int64_t first = rows.begin(image) * per_row;
    context.ParallelRanges(rows.size(image) * per_row, 4,
                           [=, boxes = in.boxes.floats()](int64_t begin, int64_t end) {
                             for (int64_t i = first + begin; i < first + end; ++i) {
                               StoreBox(Clip(LoadBox(boxes + 4 * i), max_x, max_y), out + 4 * i);
                             }
                           });
  }
}

void Run(const BoxDecoderAndAssign::Attrs& attrs, const BoxDecoderAndAssign::Inputs& in, Context& context) {
  const int64_t rows = in.scores.dim(0), classes = in.scores.dim(1);
  float* decoded = context.Output(BoxDecoderAndAssign::kDecoded, in.deltas.shape);
  float* assigned = context.Output(BoxDecoderAndAssign::kAssigned, {rows, 4});
  const float* scores = in.scores.floats();
  context.ParallelRanges(rows, 4 * classes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const float* best = in.priors.floats() + 4 * row;
      float* boxes = decoded + 4 * row * classes;
      Simd().DecodeBoxes({best, true}, {in.variance.floats(), true}, in.deltas.floats() + 4 * row * classes,
                         classes, /*offset=*/1, attrs.box_clip, boxes);
      float best_score = -1;
      for (int64_t label = 1; label < classes; ++label) {  // Class 0 is the background.
        const float score = scores[row * classes + label];
        if (score > best_score) {
          best_score = score;
          best = boxes + 4 * label;
        }
      }
      StoreBox(LoadBox(best), assigned + 4 * row);
    }
  });
}

void Run(const IouSimilarity::Attrs& attrs, const IouSimilarity::Inputs& in, Context& context) {
  const int64_t rows = in.boxes.dim(0), columns = in.others.dim(0);
  float* out = context.Output(IouSimilarity::kIou, {rows, columns});
  ForRowPieces(context, rows, columns, 1, [&](int64_t row, int64_t first, int64_t count) {
    Simd().Similarities(in.boxes.floats() + 4 * row, in.others.floats() + 4 * first, count,
                        attrs.box_normalized ? 0 : 1, out + row * columns + first);
  });
}

void Run(const RotatedIou::Attrs&, const RotatedIou::Inputs& in, Context& context) {
  const int64_t rows = in.boxes.dim(0), columns = in.others.dim(0);
  float* out = context.Output(RotatedIou::kIou, {rows, columns});
  RotatedBlocks others(columns);
  for (int column = 0; column < columns; ++column)
    others.Set(column, RotatedBoxAt(in.others.floats(), column));
  constexpr int64_t kCostPerPair = 8;
  ForRowPieces(context, rows, CeilDiv(columns, kBlock), kCostPerPair * kBlock,
               [&](int64_t row, int64_t first, int64_t blocks) {
                 Simd().RotatedIous(RotatedBoxAt(in.boxes.floats(), static_cast<int>(row)),
                                    others.blocks() + first,
                                    std::min(blocks * kBlock, columns - first * kBlock),
                                    out + row * columns + first * kBlock);
               });
}

void Run(const YoloBox::Attrs& attrs, const YoloBox::Inputs& in, Context& context) {
  const int64_t images = in.x.dim(0);
  const int64_t height = in.x.dim(2);
  const int64_t width = in.x.dim(3);
  const int64_t plane = height * width;
  const int64_t anchors = attrs.anchors.size() / 2, classes = attrs.class_num;
  float* boxes = context.Output(YoloBox::kBoxes, {images, anchors * plane, 4});
  float* scores = context.Output(YoloBox::kScores, {images, anchors * plane, classes});
  ForRowPieces(context, images * anchors, plane, 4 + classes, [&](int64_t row, int64_t first, int64_t count) {
    const int64_t image = row / anchors, anchor = row % anchors;
    const auto axis = [&](int64_t cells, int anchor_side, int image_side) {
      return YoloAxis{static_cast<float>(cells), static_cast<float>(attrs.anchors[2 * anchor + anchor_side]),
                      static_cast<float>(IndexAt(in.image_size, 2 * image + image_side)),
                      static_cast<float>(cells * attrs.downsample_ratio)};
    };
    const YoloDecoder decoder{axis(width, 0, 1),      axis(height, 1, 0), attrs.scale_x_y,
                              attrs.iou_aware_factor, attrs.conf_thresh,  attrs.clip_bbox};
    const float* head = in.x.floats() + image * in.x.dim(1) * plane;
    const YoloCells cells{
        head + ((attrs.iou_aware ? anchors : 0) + anchor * (kYoloFirstClass + classes)) * plane,
        attrs.iou_aware ? head + anchor * plane : nullptr,
        static_cast<size_t>(plane),
        static_cast<size_t>(width),
        static_cast<size_t>(classes),
        boxes + 4 * row * plane,
        scores + row * plane * classes};
    Simd().DecodeYolo(decoder, cells, first, first + count);
  });
}

}  // namespace detops::cpu
