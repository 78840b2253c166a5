// BoxCoder, BoxClip, BoxDecoderAndAssign and IouSimilarity.
#include "cuda/execute.h"
#include "cuda/rows.cuh"

namespace detops::cuda {

void Run(const BoxCoder::Attrs& attrs, const BoxCoder::Inputs& in, Context& context) {
  const bool encode = attrs.code_type == BoxCoder::CodeType::kEncode;
  const bool prior_per_row = !encode && attrs.axis == 1;
  const int rows = Dim(in.targets, 0);
  const int columns = encode ? Dim(in.priors, 0) : Dim(in.targets, 1);
  const FloatOutput out = context.Output(BoxCoder::kOut, {rows, columns, 4});
  const float offset = attrs.box_normalized ? 0 : 1;
  const Floats priors(in.priors), targets(in.targets);
  const DeltaFactors factors(in.prior_variances, attrs.variance);
  ForEach(context, rows * columns, [=] __device__(int i) {
    const int row = i / columns;
    const int prior = prior_per_row ? row : i % columns;
    const Box base = priors.BoxAt(prior);
    const Box factor = factors.Of(prior);
    const Box target = targets.BoxAt(encode ? row : i);
    out.SetBox(i, encode ? Encode(base, factor, target, offset) : Decode(base, factor, target, offset));
  });
}

void Run(const BoxClip::Attrs&, const BoxClip::Inputs& in, Context& context) {
  const Rows rows = RowsOf(context, in.boxes, in.counts, in.image_info.dim(0));
  const FloatOutput out = context.Output(BoxClip::kOut, in.boxes.shape);
  const int per_row = in.boxes.rank() == 3 ? Dim(in.boxes, 1) : 1;
  const Floats boxes(in.boxes), info(in.image_info);
  ForEach(context, rows.total * per_row, [=] __device__(int i) {
    const int first = 3 * rows.ImageOf(i / per_row);
    const float scale = info[first + 2];
    out.SetBox(i, Clip(boxes.BoxAt(i), LastPixel(info[first + 1], scale), LastPixel(info[first], scale)));
  });
}

void Run(const BoxDecoderAndAssign::Attrs& attrs, const BoxDecoderAndAssign::Inputs& in, Context& context) {
  const int rows = Dim(in.scores, 0), classes = Dim(in.scores, 1);
  const FloatOutput decoded = context.Output(BoxDecoderAndAssign::kDecoded, in.deltas.shape);
  const FloatOutput assigned = context.Output(BoxDecoderAndAssign::kAssigned, {rows, 4});
  const Floats priors(in.priors), variance(in.variance), deltas(in.deltas), scores(in.scores);
  const float cap = attrs.box_clip;
  ForEach(context, rows * classes, [=] __device__(int i) {
    decoded.SetBox(i, Decode(priors.BoxAt(i / classes), variance.BoxAt(0), deltas.BoxAt(i), 1, cap));
  });
  ForEach(context, rows, [=] __device__(int row) {
    float best_score = -1;
    int best = -1;
    for (int i = row * classes + 1; i < (row + 1) * classes; ++i) {
      if (scores[i] > best_score) {
        best_score = scores[i];
        best = i;
      }
    }
    const Box prior = priors.BoxAt(row);
    assigned.SetBox(row, best < 0 ? prior : Decode(prior, variance.BoxAt(0), deltas.BoxAt(best), 1, cap));
  });
}

void Run(const IouSimilarity::Attrs& attrs, const IouSimilarity::Inputs& in, Context& context) {
  const int rows = Dim(in.boxes, 0), columns = Dim(in.others, 0);
  const FloatOutput out = context.Output(IouSimilarity::kIou, {rows, columns});
  const Floats boxes(in.boxes), others(in.others);
  const float offset = attrs.box_normalized ? 0 : 1;
  ForEach(context, rows * columns, [=] __device__(int i) {
    const Box a = boxes.BoxAt(i / columns), b = others.BoxAt(i % columns);
    out.Set(i, ClampedIou(a, SignedArea(a, offset), b, SignedArea(b, offset), offset, kSimilarityEpsilon));
  });
}

}  // namespace detops::cuda
