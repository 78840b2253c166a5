// Generated from ort_detops/domain by `python -m tools.generate`; do not edit.
#include "core/ops.h"

#include <cmath>

#include "core/inputs.h"

namespace detops {

const OpSpec& BoxCoder::Spec() {
  static const OpSpec spec{
      "BoxCoder",
      {{"targets", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2, 3}, "[R, 4] or [R, K, 4]"},
       {"priors", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"},
       {"prior_variances", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"}},
      {{"out", Arity::kOne, {}, {3}, "[R, K, 4] or [R, M, 4]"}},
      0};
  return spec;
}

BoxCoder::Attrs::Attrs(const AttrSource& source)
    : code_type(AttrReader(source, "code_type").Choice<CodeType>({"encode", "decode"})),
      axis(AttrReader(source, "axis").Min(0).Max(1).Get<int32_t>(0)),
      variance(AttrReader(source, "variance").Get<std::vector<float>>(std::vector<float>{})),
      box_normalized(AttrReader(source, "box_normalized").Get<bool>(true)) {}

BoxCoder::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  targets = reader.Next();
  priors = reader.Next();
  prior_variances = reader.Next();
  Size R, K, M;
  Bind(targets, {&R, nullptr});
  Bind(targets, {&R, &K, nullptr});
  Bind(priors, {&M, nullptr});
  Bind(prior_variances, {&M, nullptr});
  if (!((attrs.code_type == CodeType::kEncode) == (targets.rank() == 2)))
    BreakRule("targets must have rank 2 to encode and rank 3 to decode", {Fact("targets", targets)});
  if (!((attrs.code_type == CodeType::kEncode) || ((double(attrs.axis) == 0) && (K == M)) ||
        ((double(attrs.axis) == 1) && (R == M))))
    BreakRule("priors must have a row for each column of targets with axis 0, and for each row with axis 1",
              {Fact("axis", attrs.axis), Fact("K", K), Fact("M", M), Fact("R", R)});
  if (!((double(attrs.variance.size()) == 0) || (double(attrs.variance.size()) == 4)))
    BreakRule("variance must be empty or have 4 values", {Fact("variance", attrs.variance)});
  if (!((double(attrs.variance.size()) == 0) || !prior_variances.given()))
    BreakRule("give either variance or prior_variances, not both",
              {Fact("variance", attrs.variance), Fact("prior_variances", prior_variances)});
  RequireShape(targets, "[R, 4]", {R, 4});
  RequireShape(targets, "[R, K, 4]", {R, K, 4});
  RequireShape(priors, "[M, 4]", {M, 4});
  RequireShape(prior_variances, "[M, 4]", {M, 4});
}

const OpSpec& BoxClip::Spec() {
  static const OpSpec spec{
      "BoxClip",
      {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2, 3}, "[R, 4] or [R, C, 4]"},
       {"image_info", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[N, 3]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
      {{"out", Arity::kOne, {}, {2, 3}, "[R, C, 4] or [R, 4]"}},
      0};
  return spec;
}

BoxClip::Attrs::Attrs(const AttrSource& source)
    : trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

BoxClip::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  image_info = reader.Next();
  counts = reader.Next();
  Size R, C, N;
  Bind(boxes, {&R, nullptr});
  Bind(boxes, {&R, &C, nullptr});
  Bind(image_info, {&N, nullptr});
  Bind(counts, {&N});
  RequireImageLimit(N);
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(boxes, "[R, C, 4]", {R, C, 4});
  RequireShape(image_info, "[N, 3]", {N, 3});
  RequireShape(counts, "[N]", {N});
}

const OpSpec& BoxDecoderAndAssign::Spec() {
  static const OpSpec spec{
      "BoxDecoderAndAssign",
      {{"priors", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
       {"variance", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {1}, "[4]"},
       {"deltas", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4*C]"},
       {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, C]"}},
      {{"decoded", Arity::kOne, {}, {2}, "[R, 4*C]"}, {"assigned", Arity::kOne, {}, {2}, "[R, 4]"}},
      0};
  return spec;
}

BoxDecoderAndAssign::Attrs::Attrs(const AttrSource& source)
    : box_clip(AttrReader(source, "box_clip").Get<float>(4.135f)) {}

BoxDecoderAndAssign::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  priors = reader.Next();
  variance = reader.Next();
  deltas = reader.Next();
  scores = reader.Next();
  Size R, C;
  Bind(priors, {&R, nullptr});
  Bind(deltas, {&R, nullptr});
  Bind(scores, {&R, &C});
  RequireShape(priors, "[R, 4]", {R, 4});
  RequireShape(variance, "[4]", {4});
  RequireShape(deltas, "[R, 4*C]", {R, 4 * C});
  RequireShape(scores, "[R, C]", {R, C});
}

const OpSpec& IouSimilarity::Spec() {
  static const OpSpec spec{"IouSimilarity",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
                            {"others", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"}},
                           {{"iou", Arity::kOne, {}, {2}, "[R, M]"}},
                           0};
  return spec;
}

IouSimilarity::Attrs::Attrs(const AttrSource& source)
    : box_normalized(AttrReader(source, "box_normalized").Get<bool>(true)) {}

IouSimilarity::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  others = reader.Next();
  Size R, M;
  Bind(boxes, {&R, nullptr});
  Bind(others, {&M, nullptr});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(others, "[M, 4]", {M, 4});
}

const OpSpec& YoloBox::Spec() {
  static const OpSpec spec{
      "YoloBox",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, D, H, W]"},
       {"image_size", Arity::kOne, {DType::kInt32, DType::kInt64}, {2}, "[N, 2]"}},
      {{"boxes", Arity::kOne, {}, {3}, "[N, M, 4]"}, {"scores", Arity::kOne, {}, {3}, "[N, M, class_num]"}},
      0};
  return spec;
}

YoloBox::Attrs::Attrs(const AttrSource& source)
    : anchors(AttrReader(source, "anchors").Min(0).Get<std::vector<int32_t>>()),
      class_num(AttrReader(source, "class_num").Min(1).Get<int32_t>()),
      conf_thresh(AttrReader(source, "conf_thresh").Get<float>(0.01f)),
      downsample_ratio(AttrReader(source, "downsample_ratio").Min(1).Get<int32_t>(32)),
      clip_bbox(AttrReader(source, "clip_bbox").Get<bool>(true)),
      scale_x_y(AttrReader(source, "scale_x_y").Get<float>(1.0f)),
      iou_aware(AttrReader(source, "iou_aware").Get<bool>(false)),
      iou_aware_factor(AttrReader(source, "iou_aware_factor").Min(0).Max(1).Get<float>(0.5f)) {}

YoloBox::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  image_size = reader.Next();
  Size N, D, H, W;
  Bind(x, {&N, &D, &H, &W});
  Bind(image_size, {&N, nullptr});
  RequireImageLimit(N);
  if (!((std::fmod(double(attrs.anchors.size()), 2)) == 0))
    BreakRule("anchors must be pairs of width and height", {Fact("anchors", attrs.anchors)});
  if (!(D == ((std::floor(double(attrs.anchors.size()) / 2)) *
              ((5 + double(attrs.class_num)) + double(attrs.iou_aware)))))
    BreakRule("x must have 5 + class_num channels for each anchor, and one more with iou_aware",
              {Fact("D", D), Fact("anchors", attrs.anchors), Fact("class_num", attrs.class_num),
               Fact("iou_aware", attrs.iou_aware)});
  RequireShape(x, "[N, D, H, W]", {N, D, H, W});
  RequireShape(image_size, "[N, 2]", {N, 2});
}

const OpSpec& ChannelsLastConv::Spec() {
  static const OpSpec spec{
      "ChannelsLastConv",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, H, W, C]"},
       {"weight", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[O, G, KH, KW]"},
       {"bias", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {1}, "[O]"},
       {"residual", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {4}, "[N, OH, OW, O]"}},
      {{"out", Arity::kOne, {}, {4}, "[N, OH, OW, O]"}},
      0};
  return spec;
}

ChannelsLastConv::Attrs::Attrs(const AttrSource& source)
    : strides(AttrReader(source, "strides")
                  .Min(1)
                  .Max(65536)
                  .Length(2)
                  .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      pads(AttrReader(source, "pads")
               .Min(0)
               .Max(65536)
               .Length(4)
               .Get<std::vector<int32_t>>(std::vector<int32_t>{0, 0, 0, 0})),
      depthwise(AttrReader(source, "depthwise").Get<bool>(false)),
      activation(
          AttrReader(source, "activation")
              .Choice<Activation>({"none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"}, "none")),
      alpha(AttrReader(source, "alpha").Get<float>(0.01f)),
      residual_last(AttrReader(source, "residual_last").Get<bool>(false)) {}

ChannelsLastConv::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  weight = reader.Next();
  bias = reader.Next();
  residual = reader.Next();
  Size N, H, W, C, O, G, KH, KW, OH, OW;
  Bind(x, {&N, &H, &W, &C});
  Bind(weight, {&O, &G, &KH, &KW});
  Bind(bias, {&O});
  Bind(residual, {&N, &OH, &OW, &O});
  RequireImageLimit(N);
  if (!((G > 0) && (KH > 0) && (KW > 0)))
    BreakRule("weight must not be empty", {Fact("G", G), Fact("KH", KH), Fact("KW", KW)});
  if (!(double(attrs.depthwise) || (G == C)))
    BreakRule("weight must have as many channels as x",
              {Fact("depthwise", attrs.depthwise), Fact("G", G), Fact("C", C)});
  if (!(!double(attrs.depthwise) || ((G == 1) && (O == C))))
    BreakRule("with depthwise, weight must have one filter for each channel of x",
              {Fact("depthwise", attrs.depthwise), Fact("G", G), Fact("O", O), Fact("C", C)});
  if (!(!double(attrs.depthwise) ||
        ((KH == KW) && ((KW == 3) || (KW == 5)) && (double(attrs.strides[1]) <= 2))))
    BreakRule(
        "with depthwise, weight must be 3 x 3 or 5 x 5, and strides at most 2 across",
        {Fact("depthwise", attrs.depthwise), Fact("KH", KH), Fact("KW", KW), Fact("strides", attrs.strides)});
  if (!((((H + double(attrs.pads[0])) + double(attrs.pads[2])) >= KH) &&
        (((W + double(attrs.pads[1])) + double(attrs.pads[3])) >= KW)))
    BreakRule("x with its pads must be at least as large as the kernel of weight",
              {Fact("H", H), Fact("pads", attrs.pads), Fact("KH", KH), Fact("W", W), Fact("KW", KW)});
  if (!(!residual.given() ||
        ((OH == ((std::floor((((H + double(attrs.pads[0])) + double(attrs.pads[2])) - KH) /
                             double(attrs.strides[0]))) +
                 1)) &&
         (OW == ((std::floor((((W + double(attrs.pads[1])) + double(attrs.pads[3])) - KW) /
                             double(attrs.strides[1]))) +
                 1)))))
    BreakRule("residual must have as many rows and columns as the output",
              {Fact("residual", residual), Fact("OH", OH), Fact("H", H), Fact("pads", attrs.pads),
               Fact("KH", KH), Fact("strides", attrs.strides), Fact("OW", OW), Fact("W", W), Fact("KW", KW)});
  RequireShape(x, "[N, H, W, C]", {N, H, W, C});
  RequireShape(weight, "[O, G, KH, KW]", {O, G, KH, KW});
  RequireShape(bias, "[O]", {O});
  RequireShape(residual, "[N, OH, OW, O]", {N, OH, OW, O});
}

const OpSpec& ChannelsLastSeparableConv::Spec() {
  static const OpSpec spec{
      "ChannelsLastSeparableConv",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, H, W, C]"},
       {"depthwise_weight", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[C, 1, KH, KW]"},
       {"weight", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[O, C, 1, 1]"},
       {"depthwise_bias", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {1}, "[C]"},
       {"bias", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {1}, "[O]"},
       {"residual", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {4}, "[N, OH, OW, O]"}},
      {{"out", Arity::kOne, {}, {4}, "[N, OH, OW, O]"}},
      0};
  return spec;
}

ChannelsLastSeparableConv::Attrs::Attrs(const AttrSource& source)
    : strides(AttrReader(source, "strides")
                  .Min(1)
                  .Max(65536)
                  .Length(2)
                  .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      pads(AttrReader(source, "pads")
               .Min(0)
               .Max(65536)
               .Length(4)
               .Get<std::vector<int32_t>>(std::vector<int32_t>{0, 0, 0, 0})),
      depthwise_activation(AttrReader(source, "depthwise_activation")
                               .Choice<DepthwiseActivation>(
                                   {"none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"}, "none")),
      depthwise_alpha(AttrReader(source, "depthwise_alpha").Get<float>(0.01f)),
      activation(
          AttrReader(source, "activation")
              .Choice<Activation>({"none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"}, "none")),
      alpha(AttrReader(source, "alpha").Get<float>(0.01f)),
      residual_last(AttrReader(source, "residual_last").Get<bool>(false)) {}

ChannelsLastSeparableConv::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  depthwise_weight = reader.Next();
  weight = reader.Next();
  depthwise_bias = reader.Next();
  bias = reader.Next();
  residual = reader.Next();
  Size N, H, W, C, KH, KW, O, OH, OW;
  Bind(x, {&N, &H, &W, &C});
  Bind(depthwise_weight, {&C, nullptr, &KH, &KW});
  Bind(weight, {&O, &C, nullptr, nullptr});
  Bind(depthwise_bias, {&C});
  Bind(bias, {&O});
  Bind(residual, {&N, &OH, &OW, &O});
  RequireImageLimit(N);
  if (!(C > 0)) BreakRule("x must have at least one channel", {Fact("C", C)});
  if (!((KH == KW) && ((KW == 3) || (KW == 5)) && (double(attrs.strides[1]) <= 2)))
    BreakRule("depthwise_weight must be 3 x 3 or 5 x 5, and strides at most 2 across",
              {Fact("KH", KH), Fact("KW", KW), Fact("strides", attrs.strides)});
  if (!((((H + double(attrs.pads[0])) + double(attrs.pads[2])) >= KH) &&
        (((W + double(attrs.pads[1])) + double(attrs.pads[3])) >= KW)))
    BreakRule("x with its pads must be at least as large as the kernel of depthwise_weight",
              {Fact("H", H), Fact("pads", attrs.pads), Fact("KH", KH), Fact("W", W), Fact("KW", KW)});
  if (!(!residual.given() ||
        ((OH == ((std::floor((((H + double(attrs.pads[0])) + double(attrs.pads[2])) - KH) /
                             double(attrs.strides[0]))) +
                 1)) &&
         (OW == ((std::floor((((W + double(attrs.pads[1])) + double(attrs.pads[3])) - KW) /
                             double(attrs.strides[1]))) +
                 1)))))
    BreakRule("residual must have as many rows and columns as the output",
              {Fact("residual", residual), Fact("OH", OH), Fact("H", H), Fact("pads", attrs.pads),
               Fact("KH", KH), Fact("strides", attrs.strides), Fact("OW", OW), Fact("W", W), Fact("KW", KW)});
  RequireShape(x, "[N, H, W, C]", {N, H, W, C});
  RequireShape(depthwise_weight, "[C, 1, KH, KW]", {C, 1, KH, KW});
  RequireShape(weight, "[O, C, 1, 1]", {O, C, 1, 1});
  RequireShape(depthwise_bias, "[C]", {C});
  RequireShape(bias, "[O]", {O});
  RequireShape(residual, "[N, OH, OW, O]", {N, OH, OW, O});
}

const OpSpec& ChannelsLastGroupNorm::Spec() {
  static const OpSpec spec{"ChannelsLastGroupNorm",
                           {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, H, W, C]"},
                            {"scale", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {1}, "[C]"},
                            {"bias", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {1}, "[C]"}},
                           {{"out", Arity::kOne, {}, {4}, "[N, H, W, C]"}},
                           0};
  return spec;
}

ChannelsLastGroupNorm::Attrs::Attrs(const AttrSource& source)
    : groups(AttrReader(source, "groups").Min(1).Get<int32_t>()),
      epsilon(AttrReader(source, "epsilon").Min(0).Get<float>(1e-05f)),
      activation(
          AttrReader(source, "activation")
              .Choice<Activation>({"none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"}, "none")),
      alpha(AttrReader(source, "alpha").Get<float>(0.01f)) {}

ChannelsLastGroupNorm::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  scale = reader.Next();
  bias = reader.Next();
  Size N, H, W, C;
  Bind(x, {&N, &H, &W, &C});
  Bind(scale, {&C});
  Bind(bias, {&C});
  RequireImageLimit(N);
  if (!((std::fmod(C, double(attrs.groups))) == 0))
    BreakRule("groups must divide the channels of x", {Fact("C", C), Fact("groups", attrs.groups)});
  RequireShape(x, "[N, H, W, C]", {N, H, W, C});
  RequireShape(scale, "[C]", {C});
  RequireShape(bias, "[C]", {C});
}

const OpSpec& ChannelsLastPool::Spec() {
  static const OpSpec spec{"ChannelsLastPool",
                           {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, H, W, C]"}},
                           {{"out", Arity::kOne, {}, {4}, "[N, OH, OW, C]"}},
                           0};
  return spec;
}

ChannelsLastPool::Attrs::Attrs(const AttrSource& source)
    : mode(AttrReader(source, "mode").Choice<Mode>({"max", "mean"})),
      kernel(AttrReader(source, "kernel")
                 .Min(1)
                 .Max(65536)
                 .Length(2)
                 .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      strides(AttrReader(source, "strides")
                  .Min(1)
                  .Max(65536)
                  .Length(2)
                  .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      pads(AttrReader(source, "pads")
               .Min(0)
               .Max(65536)
               .Length(4)
               .Get<std::vector<int32_t>>(std::vector<int32_t>{0, 0, 0, 0})),
      whole_map(AttrReader(source, "whole_map").Get<bool>(false)) {}

ChannelsLastPool::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  Size N, H, W, C;
  Bind(x, {&N, &H, &W, &C});
  RequireImageLimit(N);
  if (!((H > 0) && (W > 0)))
    BreakRule("x must have at least one row and one column", {Fact("H", H), Fact("W", W)});
  if (!(!double(attrs.whole_map) || ((double(attrs.kernel[0]) == 1) && (double(attrs.kernel[1]) == 1))))
    BreakRule("whole_map can't go with a kernel",
              {Fact("whole_map", attrs.whole_map), Fact("kernel", attrs.kernel)});
  if (!((double(attrs.pads[0]) < double(attrs.kernel[0])) &&
        (double(attrs.pads[2]) < double(attrs.kernel[0])) &&
        (double(attrs.pads[1]) < double(attrs.kernel[1])) &&
        (double(attrs.pads[3]) < double(attrs.kernel[1]))))
    BreakRule("pads must be smaller than the kernel",
              {Fact("pads", attrs.pads), Fact("kernel", attrs.kernel)});
  if (!((((H + double(attrs.pads[0])) + double(attrs.pads[2])) >= double(attrs.kernel[0])) &&
        (((W + double(attrs.pads[1])) + double(attrs.pads[3])) >= double(attrs.kernel[1]))))
    BreakRule("x with its pads must be at least as large as the kernel",
              {Fact("H", H), Fact("pads", attrs.pads), Fact("kernel", attrs.kernel), Fact("W", W)});
  RequireShape(x, "[N, H, W, C]", {N, H, W, C});
}

const OpSpec& CheckImage::Spec() {
  static const OpSpec spec{"CheckImage",
                           {{"encoded", Arity::kOne, {DType::kUint8}, {1}, "[L]"}},
                           {{"checked", Arity::kOne, {DType::kUint8}, {1}, "[K]"},
                            {"orientation", Arity::kOne, {DType::kInt32}, {1}, "[1]"}},
                           0};
  return spec;
}

CheckImage::Attrs::Attrs(const AttrSource& source)
    : max_pixels(AttrReader(source, "max_pixels").Min(1).Get<int32_t>(67108864)) {}

CheckImage::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  encoded = reader.Next();
  Size L;
  Bind(encoded, {&L});
  RequireShape(encoded, "[L]", {L});
}

const OpSpec& PrepareImage::Spec() {
  static const OpSpec spec{"PrepareImage",
                           {{"pixels", Arity::kOne, {DType::kUint8}, {3}, "[H, W, C]"},
                            {"size", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[2]"},
                            {"scale", Arity::kOptional, {DType::kFloat64}, {1}, "[2]"},
                            {"pads", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[4]"}},
                           {{"image", Arity::kOne, {DType::kFloat32}, {4}, "[1, 3, OH, OW]"}},
                           0};
  return spec;
}

PrepareImage::Attrs::Attrs(const AttrSource& source)
    : interpolation(
          AttrReader(source, "interpolation")
              .Choice<Interpolation>({"nearest", "linear", "cubic", "area", "lanczos", "pillow_nearest",
                                      "pillow_linear", "pillow_cubic", "pillow_lanczos"},
                                     "linear")),
      round_levels(AttrReader(source, "round_levels").Get<bool>(true)),
      channels(AttrReader(source, "channels")
                   .Min(0)
                   .Max(3)
                   .Length(3)
                   .Get<std::vector<int32_t>>(std::vector<int32_t>{0, 1, 2})),
      mean(
          AttrReader(source, "mean").Length(3).Get<std::vector<float>>(std::vector<float>{0.0f, 0.0f, 0.0f})),
      std(AttrReader(source, "std")
              .Positive()
              .Length(3)
              .Get<std::vector<float>>(std::vector<float>{1.0f, 1.0f, 1.0f})),
      fill(AttrReader(source, "fill")
               .Length(3)
               .Get<std::vector<float>>(std::vector<float>{0.0f, 0.0f, 0.0f})) {}

PrepareImage::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  pixels = reader.Next();
  size = reader.Next();
  scale = reader.Next();
  pads = reader.Next();
  Size H, W, C;
  Bind(pixels, {&H, &W, &C});
  if (!(!(size.given() && scale.given())))
    BreakRule("give size or scale, not both", {Fact("size", size), Fact("scale", scale)});
  if (!(C <= 4)) BreakRule("pixels must have at most 4 channels", {Fact("C", C)});
  if (!((double(attrs.channels[0]) < C) && (double(attrs.channels[1]) < C) &&
        (double(attrs.channels[2]) < C)))
    BreakRule("channels must be among those of pixels", {Fact("channels", attrs.channels), Fact("C", C)});
  RequireShape(pixels, "[H, W, C]", {H, W, C});
  RequireShape(size, "[2]", {2});
  RequireShape(scale, "[2]", {2});
  RequireShape(pads, "[4]", {4});
}

const OpSpec& Interpolate::Spec() {
  static const OpSpec spec{
      "Interpolate",
      {{"x",
        Arity::kOne,
        {DType::kFloat32, DType::kFloat16},
        {3, 4, 5},
        "[B, C, W] or [B, C, H, W] or [B, C, D, H, W]"},
       {"size_tensor", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[S]"},
       {"scale_tensor", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {1}, "[F]"}},
      {{"out", Arity::kOne, {}, {3, 4, 5}, "[B, C, W'] or [B, C, H', W'] or [B, C, D', H', W']"}},
      0};
  return spec;
}

Interpolate::Attrs::Attrs(const AttrSource& source)
    : mode(AttrReader(source, "mode").Choice<Mode>({"nearest", "linear", "cubic"})),
      size(AttrReader(source, "size").Min(1).Get<std::vector<int32_t>>(std::vector<int32_t>{})),
      scale(AttrReader(source, "scale").Positive().Get<std::vector<float>>(std::vector<float>{})),
      align_corners(AttrReader(source, "align_corners").Get<bool>(false)),
      half_pixel(AttrReader(source, "half_pixel").Get<bool>(true)),
      step_from_scale(AttrReader(source, "step_from_scale").Get<bool>(true)),
      channels_last(AttrReader(source, "channels_last").Get<bool>(false)) {}

Interpolate::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  size_tensor = reader.Next();
  scale_tensor = reader.Next();
  Size B, C, W, H, D, S, F;
  Bind(x, {&B, &C, &W});
  Bind(x, {&B, &C, &H, &W});
  Bind(x, {&B, &C, &D, &H, &W});
  Bind(size_tensor, {&S});
  Bind(scale_tensor, {&F});
  if (!(size_tensor.given() || scale_tensor.given() || (double(attrs.size.size()) > 0) ||
        (double(attrs.scale.size()) > 0)))
    BreakRule("one of size, scale, size_tensor and scale_tensor is needed",
              {Fact("size_tensor", size_tensor), Fact("scale_tensor", scale_tensor), Fact("size", attrs.size),
               Fact("scale", attrs.scale)});
  if (!((double(attrs.size.size()) == 0) || (double(attrs.size.size()) == (x.rank() - 2))))
    BreakRule("size must have a value for each spatial axis", {Fact("size", attrs.size), Fact("x", x)});
  if (!((double(attrs.scale.size()) <= 1) || (double(attrs.scale.size()) == (x.rank() - 2))))
    BreakRule("scale must have one value, or one for each spatial axis",
              {Fact("scale", attrs.scale), Fact("x", x)});
  if (!(!size_tensor.given() || (S == (x.rank() - 2))))
    BreakRule("size_tensor must have a value for each spatial axis",
              {Fact("size_tensor", size_tensor), Fact("S", S), Fact("x", x)});
  if (!(!scale_tensor.given() || (F == 1) || (F == (x.rank() - 2))))
    BreakRule("scale_tensor must have one value, or one for each spatial axis",
              {Fact("scale_tensor", scale_tensor), Fact("F", F), Fact("x", x)});
  RequireShape(x, "[B, C, W]", {B, C, W});
  RequireShape(x, "[B, C, H, W]", {B, C, H, W});
  RequireShape(x, "[B, C, D, H, W]", {B, C, D, H, W});
  RequireShape(size_tensor, "[S]", {S});
  RequireShape(scale_tensor, "[F]", {F});
}

const OpSpec& DeformableConv::Spec() {
  static const OpSpec spec{
      "DeformableConv",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]"},
       {"offset",
        Arity::kOne,
        {DType::kFloat32, DType::kFloat16},
        {4},
        "[N, deformable_groups*2*KH*KW, OH, OW]"},
       {"weight", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[O, G, KH, KW]"},
       {"mask",
        Arity::kOptional,
        {DType::kFloat32, DType::kFloat16},
        {4},
        "[N, deformable_groups*KH*KW, OH, OW]"},
       {"bias", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {1}, "[O]"}},
      {{"out", Arity::kOne, {}, {4}, "[N, O, OH, OW]"}},
      0};
  return spec;
}

DeformableConv::Attrs::Attrs(const AttrSource& source)
    : strides(AttrReader(source, "strides")
                  .Min(1)
                  .Max(65536)
                  .Length(2)
                  .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      paddings(AttrReader(source, "paddings")
                   .Min(0)
                   .Max(65536)
                   .Length(2)
                   .Get<std::vector<int32_t>>(std::vector<int32_t>{0, 0})),
      dilations(AttrReader(source, "dilations")
                    .Min(1)
                    .Max(65536)
                    .Length(2)
                    .Get<std::vector<int32_t>>(std::vector<int32_t>{1, 1})),
      groups(AttrReader(source, "groups").Min(1).Get<int32_t>(1)),
      deformable_groups(AttrReader(source, "deformable_groups").Min(1).Get<int32_t>(1)) {}

DeformableConv::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  offset = reader.Next();
  weight = reader.Next();
  mask = reader.Next();
  bias = reader.Next();
  Size N, C, H, W, OH, OW, O, G, KH, KW;
  Bind(x, {&N, &C, &H, &W});
  Bind(offset, {&N, nullptr, &OH, &OW});
  Bind(weight, {&O, &G, &KH, &KW});
  Bind(mask, {&N, nullptr, &OH, &OW});
  Bind(bias, {&O});
  RequireImageLimit(N);
  if (!((G > 0) && (KH > 0) && (KW > 0)))
    BreakRule("weight must not be empty", {Fact("G", G), Fact("KH", KH), Fact("KW", KW)});
  if (!((C == (G * double(attrs.groups))) && ((std::fmod(O, double(attrs.groups))) == 0)))
    BreakRule("groups must divide x's channels into weight's, and the filters",
              {Fact("C", C), Fact("G", G), Fact("groups", attrs.groups), Fact("O", O)});
  if (!((std::fmod(C, double(attrs.deformable_groups))) == 0))
    BreakRule("deformable_groups must divide the channels of x",
              {Fact("C", C), Fact("deformable_groups", attrs.deformable_groups)});
  if (!(OH ==
        ((std::floor((((H + (2 * double(attrs.paddings[0]))) - (double(attrs.dilations[0]) * (KH - 1))) - 1) /
                     double(attrs.strides[0]))) +
         1)))
    BreakRule("offset must have as many rows as the convolution's output",
              {Fact("OH", OH), Fact("H", H), Fact("paddings", attrs.paddings),
               Fact("dilations", attrs.dilations), Fact("KH", KH), Fact("strides", attrs.strides)});
  if (!(OW ==
        ((std::floor((((W + (2 * double(attrs.paddings[1]))) - (double(attrs.dilations[1]) * (KW - 1))) - 1) /
                     double(attrs.strides[1]))) +
         1)))
    BreakRule("offset must have as many columns as the convolution's output",
              {Fact("OW", OW), Fact("W", W), Fact("paddings", attrs.paddings),
               Fact("dilations", attrs.dilations), Fact("KW", KW), Fact("strides", attrs.strides)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(offset, "[N, deformable_groups*2*KH*KW, OH, OW]",
               {N, ((double(attrs.deformable_groups) * 2) * KH) * KW, OH, OW});
  RequireShape(weight, "[O, G, KH, KW]", {O, G, KH, KW});
  RequireShape(mask, "[N, deformable_groups*KH*KW, OH, OW]",
               {N, (double(attrs.deformable_groups) * KH) * KW, OH, OW});
  RequireShape(bias, "[O]", {O});
}

const OpSpec& GenerateProposals::Spec() {
  static const OpSpec spec{
      "GenerateProposals",
      {{"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, A, H, W]"},
       {"deltas", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, 4*A, H, W]"},
       {"image_info", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[N, I]"},
       {"anchors", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2, 4}, "[H, W, A, 4] or [H*W*A, 4]"},
       {"variances",
        Arity::kOptional,
        {DType::kFloat32, DType::kFloat16},
        {2, 4},
        "[H, W, A, 4] or [H*W*A, 4]"}},
      {{"boxes", Arity::kOne, {}, {2}, "[R, 4]"},
       {"scores", Arity::kOne, {}, {2}, "[R, 1]"},
       {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
      0};
  return spec;
}

GenerateProposals::Attrs::Attrs(const AttrSource& source)
    : pre_nms_top_n(AttrReader(source, "pre_nms_top_n").Get<int32_t>(6000)),
      post_nms_top_n(AttrReader(source, "post_nms_top_n").Get<int32_t>(1000)),
      nms_threshold(AttrReader(source, "nms_threshold").Get<float>(0.7f)),
      min_size(AttrReader(source, "min_size").Get<float>(0.0f)),
      eta(AttrReader(source, "eta").Get<float>(1.0f)),
      pixel_offset(AttrReader(source, "pixel_offset").Get<bool>(false)),
      padded(AttrReader(source, "padded").Get<bool>(false)) {}

GenerateProposals::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  scores = reader.Next();
  deltas = reader.Next();
  image_info = reader.Next();
  anchors = reader.Next();
  variances = reader.Next();
  Size N, A, H, W, I;
  Bind(scores, {&N, &A, &H, &W});
  Bind(deltas, {&N, nullptr, &H, &W});
  Bind(image_info, {&N, &I});
  Bind(anchors, {&H, &W, &A, nullptr});
  Bind(variances, {&H, &W, &A, nullptr});
  RequireImageLimit(N);
  if (!((I == 2) || (I == 3))) BreakRule("image_info must have 2 or 3 columns", {Fact("I", I)});
  if (!(!double(attrs.padded) || ((double(attrs.post_nms_top_n) > 0) && (double(attrs.nms_threshold) > 0))))
    BreakRule("padded needs a positive post_nms_top_n and nms_threshold",
              {Fact("padded", attrs.padded), Fact("post_nms_top_n", attrs.post_nms_top_n),
               Fact("nms_threshold", attrs.nms_threshold)});
  RequireShape(scores, "[N, A, H, W]", {N, A, H, W});
  RequireShape(deltas, "[N, 4*A, H, W]", {N, 4 * A, H, W});
  RequireShape(image_info, "[N, I]", {N, I});
  RequireShape(anchors, "[H, W, A, 4]", {H, W, A, 4});
  RequireShape(anchors, "[H*W*A, 4]", {(H * W) * A, 4});
  RequireShape(variances, "[H, W, A, 4]", {H, W, A, 4});
  RequireShape(variances, "[H*W*A, 4]", {(H * W) * A, 4});
}

const OpSpec& DistributeFpnProposals::Spec() {
  static const OpSpec spec{"DistributeFpnProposals",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
                            {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
                           {{"restore_index", Arity::kOne, {DType::kInt32}, {2}, "[R, 1]"},
                            {"level_counts", Arity::kOne, {DType::kInt32}, {2}, "[L, N]"},
                            {"level_boxes", Arity::kList, {}, {2}, "[R_l, 4]"}},
                           0};
  return spec;
}

DistributeFpnProposals::Attrs::Attrs(const AttrSource& source)
    : max_level(AttrReader(source, "max_level").Min(-64).Max(64).Get<int32_t>(5)),
      min_level(AttrReader(source, "min_level").Min(-64).Max(64).Get<int32_t>(2)),
      refer_level(AttrReader(source, "refer_level").Min(-64).Max(64).Get<int32_t>(4)),
      refer_scale(AttrReader(source, "refer_scale").Positive().Get<float>(224.0f)),
      pixel_offset(AttrReader(source, "pixel_offset").Get<bool>(false)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

DistributeFpnProposals::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  counts = reader.Next();
  Size R, N;
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  RequireImageLimit(N);
  if (!(double(attrs.min_level) <= double(attrs.max_level)))
    BreakRule("min_level must not exceed max_level",
              {Fact("min_level", attrs.min_level), Fact("max_level", attrs.max_level)});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(counts, "[N]", {N});
}

const OpSpec& CollectFpnProposals::Spec() {
  static const OpSpec spec{
      "CollectFpnProposals",
      {{"boxes", Arity::kList, {DType::kFloat32, DType::kFloat16}, {2}, "[R_l, 4]"},
       {"scores", Arity::kList, {DType::kFloat32, DType::kFloat16}, {2}, "[R_l, 1]"},
       {"counts", Arity::kList, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
      {{"boxes", Arity::kOne, {}, {2}, "[K, 4]"}, {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
      0};
  return spec;
}

CollectFpnProposals::Attrs::Attrs(const AttrSource& source)
    : post_nms_top_n(AttrReader(source, "post_nms_top_n").Min(0).Get<int32_t>()),
      per_image(AttrReader(source, "per_image").Get<bool>(false)),
      stable(AttrReader(source, "stable").Get<bool>(false)),
      padded_levels(AttrReader(source, "padded_levels").Get<bool>(false)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

CollectFpnProposals::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.List();
  scores = reader.List();
  counts = reader.List();
  Size N;
  for (size_t level = 0; level < boxes.size(); ++level) {
    Size R_l;
    Bind(boxes[level], {&R_l, nullptr});
    Bind(scores[level], {&R_l, nullptr});
    Bind(counts[level], {&N});
    RequireShape(boxes[level], "[R_l, 4]", {R_l, 4});
    RequireShape(scores[level], "[R_l, 1]", {R_l, 1});
    RequireShape(counts[level], "[N]", {N});
  }
  RequireImageLimit(N);
  if (!(double(attrs.per_image) || !double(attrs.stable)))
    BreakRule("stable needs per_image", {Fact("per_image", attrs.per_image), Fact("stable", attrs.stable)});
}

const OpSpec& RoiAlign::Spec() {
  static const OpSpec spec{"RoiAlign",
                           {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]"},
                            {"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
                            {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
                            {"batch_indices", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[R]"}},
                           {{"out", Arity::kOne, {}, {4}, "[R, C, pooled_height, pooled_width]"}},
                           0};
  return spec;
}

RoiAlign::Attrs::Attrs(const AttrSource& source)
    : mode(AttrReader(source, "mode").Choice<Mode>({"average", "max"}, "average")),
      spatial_scale(AttrReader(source, "spatial_scale").Positive().Get<float>(1.0f)),
      pooled_height(AttrReader(source, "pooled_height").Min(1).Max(1024).Get<int32_t>()),
      pooled_width(AttrReader(source, "pooled_width").Min(1).Max(1024).Get<int32_t>()),
      sampling_ratio(AttrReader(source, "sampling_ratio").Min(0).Max(4096).Get<int32_t>(0)),
      aligned(AttrReader(source, "aligned").Get<bool>(true)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

RoiAlign::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  boxes = reader.Next();
  counts = reader.Next();
  batch_indices = reader.Next();
  Size N, C, H, W, R;
  Bind(x, {&N, &C, &H, &W});
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  Bind(batch_indices, {&R});
  RequireImageLimit(N);
  if (!(!(counts.given() && batch_indices.given())))
    BreakRule("give either counts or batch_indices, not both",
              {Fact("counts", counts), Fact("batch_indices", batch_indices)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(counts, "[N]", {N});
  RequireShape(batch_indices, "[R]", {R});
}

const OpSpec& MultiLevelRoiAlign::Spec() {
  static const OpSpec spec{
      "MultiLevelRoiAlign",
      {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
       {"batch_indices", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[R]"},
       {"maps", Arity::kList, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H_l, W_l]"}},
      {{"out", Arity::kOne, {}, {4}, "[R, C, pooled_height, pooled_width]"}},
      3};
  return spec;
}

MultiLevelRoiAlign::Attrs::Attrs(const AttrSource& source)
    : spatial_scales(AttrReader(source, "spatial_scales").Positive().Get<std::vector<float>>()),
      level_formula(
          AttrReader(source, "level_formula").Choice<LevelFormula>({"paddle", "torchvision"}, "paddle")),
      pooled_height(AttrReader(source, "pooled_height").Min(1).Max(1024).Get<int32_t>()),
      pooled_width(AttrReader(source, "pooled_width").Min(1).Max(1024).Get<int32_t>()),
      sampling_ratio(AttrReader(source, "sampling_ratio").Min(0).Max(4096).Get<int32_t>(0)),
      aligned(AttrReader(source, "aligned").Get<bool>(true)),
      min_level(AttrReader(source, "min_level").Min(-64).Max(64).Get<int32_t>(2)),
      refer_level(AttrReader(source, "refer_level").Min(-64).Max(64).Get<int32_t>(4)),
      refer_scale(AttrReader(source, "refer_scale").Positive().Get<float>(224.0f)),
      pixel_offset(AttrReader(source, "pixel_offset").Get<bool>(false)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

MultiLevelRoiAlign::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  counts = reader.Next();
  batch_indices = reader.Next();
  maps = reader.List();
  Size N, C, R;
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  Bind(batch_indices, {&R});
  for (size_t level = 0; level < maps.size(); ++level) {
    Size H_l, W_l;
    Bind(maps[level], {&N, &C, &H_l, &W_l});
    RequireShape(maps[level], "[N, C, H_l, W_l]", {N, C, H_l, W_l});
  }
  RequireImageLimit(N);
  if (!(!(counts.given() && batch_indices.given())))
    BreakRule("give either counts or batch_indices, not both",
              {Fact("counts", counts), Fact("batch_indices", batch_indices)});
  if (!(double(attrs.spatial_scales.size()) == double(maps.size())))
    BreakRule("spatial_scales must have one value for each of maps",
              {Fact("spatial_scales", attrs.spatial_scales), Fact("maps", maps)});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(counts, "[N]", {N});
  RequireShape(batch_indices, "[R]", {R});
}

const OpSpec& RoiPool::Spec() {
  static const OpSpec spec{
      "RoiPool",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]"},
       {"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
       {"batch_indices", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[R]"}},
      {{"out", Arity::kOne, {}, {4}, "[R, C, pooled_height, pooled_width]"},
       {"argmax", Arity::kOptional, {DType::kInt64}, {4}, "[R, C, pooled_height, pooled_width]"}},
      0};
  return spec;
}

RoiPool::Attrs::Attrs(const AttrSource& source)
    : spatial_scale(AttrReader(source, "spatial_scale").Positive().Get<float>(1.0f)),
      pooled_height(AttrReader(source, "pooled_height").Min(1).Max(1024).Get<int32_t>()),
      pooled_width(AttrReader(source, "pooled_width").Min(1).Max(1024).Get<int32_t>()),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

RoiPool::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  boxes = reader.Next();
  counts = reader.Next();
  batch_indices = reader.Next();
  Size N, C, H, W, R;
  Bind(x, {&N, &C, &H, &W});
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  Bind(batch_indices, {&R});
  RequireImageLimit(N);
  if (!(!(counts.given() && batch_indices.given())))
    BreakRule("give either counts or batch_indices, not both",
              {Fact("counts", counts), Fact("batch_indices", batch_indices)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(counts, "[N]", {N});
  RequireShape(batch_indices, "[R]", {R});
}

const OpSpec& PsroiPool::Spec() {
  static const OpSpec spec{
      "PsroiPool",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]"},
       {"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 4]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
       {"batch_indices", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[R]"}},
      {{"out", Arity::kOne, {}, {4}, "[R, output_channels, pooled_height, pooled_width]"}},
      0};
  return spec;
}

PsroiPool::Attrs::Attrs(const AttrSource& source)
    : output_channels(AttrReader(source, "output_channels").Min(1).Get<int32_t>()),
      spatial_scale(AttrReader(source, "spatial_scale").Positive().Get<float>(1.0f)),
      pooled_height(AttrReader(source, "pooled_height").Min(1).Max(1024).Get<int32_t>()),
      pooled_width(AttrReader(source, "pooled_width").Min(1).Max(1024).Get<int32_t>()),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

PsroiPool::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  boxes = reader.Next();
  counts = reader.Next();
  batch_indices = reader.Next();
  Size N, C, H, W, R;
  Bind(x, {&N, &C, &H, &W});
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  Bind(batch_indices, {&R});
  RequireImageLimit(N);
  if (!(C == ((double(attrs.output_channels) * double(attrs.pooled_height)) * double(attrs.pooled_width))))
    BreakRule("x must have output_channels * pooled_height * pooled_width channels",
              {Fact("C", C), Fact("output_channels", attrs.output_channels),
               Fact("pooled_height", attrs.pooled_height), Fact("pooled_width", attrs.pooled_width)});
  if (!(!(counts.given() && batch_indices.given())))
    BreakRule("give either counts or batch_indices, not both",
              {Fact("counts", counts), Fact("batch_indices", batch_indices)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(boxes, "[R, 4]", {R, 4});
  RequireShape(counts, "[N]", {N});
  RequireShape(batch_indices, "[R]", {R});
}

const OpSpec& AnchorGenerator::Spec() {
  static const OpSpec spec{
      "AnchorGenerator",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]", true}},
      {{"anchors", Arity::kOne, {}, {4}, "[H, W, A, 4]"},
       {"variances", Arity::kOne, {}, {4}, "[H, W, A, 4]"}},
      0};
  return spec;
}

AnchorGenerator::Attrs::Attrs(const AttrSource& source)
    : anchor_sizes(AttrReader(source, "anchor_sizes").Positive().Get<std::vector<float>>()),
      aspect_ratios(AttrReader(source, "aspect_ratios").Positive().Get<std::vector<float>>()),
      stride(AttrReader(source, "stride")
                 .Positive()
                 .Length(2)
                 .Get<std::vector<float>>(std::vector<float>{16.0f, 16.0f})),
      variances(AttrReader(source, "variances")
                    .Length(4)
                    .Get<std::vector<float>>(std::vector<float>{0.1f, 0.1f, 0.2f, 0.2f})),
      offset(AttrReader(source, "offset").Get<float>(0.5f)) {}

AnchorGenerator::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  Size N, C, H, W;
  Bind(x, {&N, &C, &H, &W});
  RequireImageLimit(N);
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
}

const OpSpec& PriorBox::Spec() {
  static const OpSpec spec{
      "PriorBox",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]", true},
       {"image", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[IN, IC, IH, IW]", true}},
      {{"boxes", Arity::kOne, {}, {4}, "[H, W, P, 4]"}, {"variances", Arity::kOne, {}, {4}, "[H, W, P, 4]"}},
      0};
  return spec;
}

PriorBox::Attrs::Attrs(const AttrSource& source)
    : min_sizes(AttrReader(source, "min_sizes").Positive().Get<std::vector<float>>()),
      max_sizes(AttrReader(source, "max_sizes").Positive().Get<std::vector<float>>(std::vector<float>{})),
      aspect_ratios(
          AttrReader(source, "aspect_ratios").Positive().Get<std::vector<float>>(std::vector<float>{})),
      flip(AttrReader(source, "flip").Get<bool>(false)),
      min_max_aspect_ratios_order(AttrReader(source, "min_max_aspect_ratios_order").Get<bool>(false)),
      clip(AttrReader(source, "clip").Get<bool>(false)),
      step_w(AttrReader(source, "step_w").Min(0).Get<float>(0.0f)),
      step_h(AttrReader(source, "step_h").Min(0).Get<float>(0.0f)),
      variances(AttrReader(source, "variances")
                    .Length(4)
                    .Get<std::vector<float>>(std::vector<float>{0.1f, 0.1f, 0.2f, 0.2f})),
      offset(AttrReader(source, "offset").Get<float>(0.5f)) {}

PriorBox::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  image = reader.Next();
  Size N, C, H, W, IN, IC, IH, IW;
  Bind(x, {&N, &C, &H, &W});
  Bind(image, {&IN, &IC, &IH, &IW});
  RequireImageLimit(N);
  if (!((double(attrs.max_sizes.size()) == 0) ||
        (double(attrs.max_sizes.size()) == double(attrs.min_sizes.size()))))
    BreakRule("max_sizes must be empty or have one value for each of min_sizes",
              {Fact("max_sizes", attrs.max_sizes), Fact("min_sizes", attrs.min_sizes)});
  if (!((IH > 0) && (IW > 0))) BreakRule("image must not be empty", {Fact("IH", IH), Fact("IW", IW)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(image, "[IN, IC, IH, IW]", {IN, IC, IH, IW});
}

const OpSpec& DensityPriorBox::Spec() {
  static const OpSpec spec{
      "DensityPriorBox",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]", true},
       {"image", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[IN, IC, IH, IW]", true}},
      {{"boxes", Arity::kOne, {}, {2, 4}, "[H, W, P, 4] or [H*W*P, 4]"},
       {"variances", Arity::kOne, {}, {2, 4}, "[H, W, P, 4] or [H*W*P, 4]"}},
      0};
  return spec;
}

DensityPriorBox::Attrs::Attrs(const AttrSource& source)
    : fixed_sizes(AttrReader(source, "fixed_sizes").Positive().Get<std::vector<float>>()),
      densities(AttrReader(source, "densities").Min(1).Max(256).Get<std::vector<int32_t>>()),
      fixed_ratios(AttrReader(source, "fixed_ratios").Positive().Get<std::vector<float>>()),
      flatten_to_2d(AttrReader(source, "flatten_to_2d").Get<bool>(false)),
      clip(AttrReader(source, "clip").Get<bool>(false)),
      step_w(AttrReader(source, "step_w").Min(0).Get<float>(0.0f)),
      step_h(AttrReader(source, "step_h").Min(0).Get<float>(0.0f)),
      variances(AttrReader(source, "variances")
                    .Length(4)
                    .Get<std::vector<float>>(std::vector<float>{0.1f, 0.1f, 0.2f, 0.2f})),
      offset(AttrReader(source, "offset").Get<float>(0.5f)) {}

DensityPriorBox::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  image = reader.Next();
  Size N, C, H, W, IN, IC, IH, IW;
  Bind(x, {&N, &C, &H, &W});
  Bind(image, {&IN, &IC, &IH, &IW});
  RequireImageLimit(N);
  if (!(double(attrs.densities.size()) == double(attrs.fixed_sizes.size())))
    BreakRule("densities must have one value for each of fixed_sizes",
              {Fact("densities", attrs.densities), Fact("fixed_sizes", attrs.fixed_sizes)});
  if (!((IH > 0) && (IW > 0))) BreakRule("image must not be empty", {Fact("IH", IH), Fact("IW", IW)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(image, "[IN, IC, IH, IW]", {IN, IC, IH, IW});
}

const OpSpec& MulticlassNms::Spec() {
  static const OpSpec spec{
      "MulticlassNms",
      {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, B] or [R, C, B]"},
       {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2, 3}, "[N, C, M] or [R, C]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
      {{"detections", Arity::kOne, {}, {2}, "[K, 2+B]"},
       {"indices", Arity::kOne, {DType::kInt32}, {2}, "[K, 1]"},
       {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
      0};
  return spec;
}

MulticlassNms::Attrs::Attrs(const AttrSource& source)
    : score_threshold(AttrReader(source, "score_threshold").Get<float>()),
      nms_top_k(AttrReader(source, "nms_top_k").Get<int32_t>(-1)),
      keep_top_k(AttrReader(source, "keep_top_k").Get<int32_t>(-1)),
      normalized(AttrReader(source, "normalized").Get<bool>(true)),
      background_label(AttrReader(source, "background_label").Get<int32_t>(-1)),
      padded(AttrReader(source, "padded").Get<bool>(false)),
      nms_threshold(AttrReader(source, "nms_threshold").Get<float>(0.5f)),
      nms_eta(AttrReader(source, "nms_eta").Get<float>(1.0f)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

MulticlassNms::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  scores = reader.Next();
  counts = reader.Next();
  Size N, M, B, R, C;
  if (scores.rank() == 3) Bind(boxes, {&N, &M, &B});
  if (scores.rank() == 2) Bind(boxes, {&R, &C, &B});
  Bind(scores, {&N, &C, &M});
  Bind(scores, {&R, &C});
  Bind(counts, {&N});
  RequireImageLimit(N);
  if (!((B == 4) || (((std::fmod(B, 8)) == 0) && (B >= 8) && (B <= 32))))
    BreakRule("boxes must have 4, 8, 16, 24 or 32 coordinates", {Fact("B", B)});
  if (!((scores.rank() == 2) || !counts.given()))
    BreakRule("counts goes only with scores of rank 2", {Fact("scores", scores), Fact("counts", counts)});
  if (!(!double(attrs.padded) || (double(attrs.keep_top_k) >= 0)))
    BreakRule("padded needs a keep_top_k of 0 or more",
              {Fact("padded", attrs.padded), Fact("keep_top_k", attrs.keep_top_k)});
  if (scores.rank() == 3) RequireShape(boxes, "[N, M, B]", {N, M, B});
  if (scores.rank() == 2) RequireShape(boxes, "[R, C, B]", {R, C, B});
  RequireShape(scores, "[N, C, M]", {N, C, M});
  RequireShape(scores, "[R, C]", {R, C});
  RequireShape(counts, "[N]", {N});
}

const OpSpec& DecodeNms::Spec() {
  static const OpSpec spec{
      "DecodeNms",
      {{"deltas", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, 4]"},
       {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, C, M]"},
       {"priors", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"},
       {"prior_variances", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"}},
      {{"detections", Arity::kOne, {}, {2}, "[K, 6]"},
       {"indices", Arity::kOne, {DType::kInt32}, {2}, "[K, 1]"},
       {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
      0};
  return spec;
}

DecodeNms::Attrs::Attrs(const AttrSource& source)
    : score_threshold(AttrReader(source, "score_threshold").Get<float>()),
      nms_top_k(AttrReader(source, "nms_top_k").Get<int32_t>(-1)),
      keep_top_k(AttrReader(source, "keep_top_k").Get<int32_t>(-1)),
      normalized(AttrReader(source, "normalized").Get<bool>(true)),
      background_label(AttrReader(source, "background_label").Get<int32_t>(-1)),
      padded(AttrReader(source, "padded").Get<bool>(false)),
      nms_threshold(AttrReader(source, "nms_threshold").Get<float>(0.5f)),
      nms_eta(AttrReader(source, "nms_eta").Get<float>(1.0f)),
      variance(AttrReader(source, "variance").Get<std::vector<float>>(std::vector<float>{})),
      box_normalized(AttrReader(source, "box_normalized").Get<bool>(true)) {}

DecodeNms::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  deltas = reader.Next();
  scores = reader.Next();
  priors = reader.Next();
  prior_variances = reader.Next();
  Size N, M, C;
  Bind(deltas, {&N, &M, nullptr});
  Bind(scores, {&N, &C, &M});
  Bind(priors, {&M, nullptr});
  Bind(prior_variances, {&M, nullptr});
  RequireImageLimit(N);
  if (!(!double(attrs.padded) || (double(attrs.keep_top_k) >= 0)))
    BreakRule("padded needs a keep_top_k of 0 or more",
              {Fact("padded", attrs.padded), Fact("keep_top_k", attrs.keep_top_k)});
  if (!((double(attrs.variance.size()) == 0) || (double(attrs.variance.size()) == 4)))
    BreakRule("variance must be empty or have 4 values", {Fact("variance", attrs.variance)});
  if (!((double(attrs.variance.size()) == 0) || !prior_variances.given()))
    BreakRule("give either variance or prior_variances, not both",
              {Fact("variance", attrs.variance), Fact("prior_variances", prior_variances)});
  RequireShape(deltas, "[N, M, 4]", {N, M, 4});
  RequireShape(scores, "[N, C, M]", {N, C, M});
  RequireShape(priors, "[M, 4]", {M, 4});
  RequireShape(prior_variances, "[M, 4]", {M, 4});
}

const OpSpec& MatrixNms::Spec() {
  static const OpSpec spec{"MatrixNms",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, 4]"},
                            {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, C, M]"}},
                           {{"detections", Arity::kOne, {}, {2}, "[K, 6]"},
                            {"indices", Arity::kOne, {DType::kInt32}, {2}, "[K, 1]"},
                            {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
                           0};
  return spec;
}

MatrixNms::Attrs::Attrs(const AttrSource& source)
    : post_threshold(AttrReader(source, "post_threshold").Get<float>(0.0f)),
      use_gaussian(AttrReader(source, "use_gaussian").Get<bool>(false)),
      gaussian_sigma(AttrReader(source, "gaussian_sigma").Min(0).Get<float>(2.0f)),
      score_threshold(AttrReader(source, "score_threshold").Get<float>()),
      nms_top_k(AttrReader(source, "nms_top_k").Get<int32_t>(-1)),
      keep_top_k(AttrReader(source, "keep_top_k").Get<int32_t>(-1)),
      normalized(AttrReader(source, "normalized").Get<bool>(true)),
      background_label(AttrReader(source, "background_label").Get<int32_t>(-1)),
      padded(AttrReader(source, "padded").Get<bool>(false)) {}

MatrixNms::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  scores = reader.Next();
  Size N, M, C;
  Bind(boxes, {&N, &M, nullptr});
  Bind(scores, {&N, &C, &M});
  RequireImageLimit(N);
  if (!(!double(attrs.padded) || (double(attrs.keep_top_k) >= 0)))
    BreakRule("padded needs a keep_top_k of 0 or more",
              {Fact("padded", attrs.padded), Fact("keep_top_k", attrs.keep_top_k)});
  RequireShape(boxes, "[N, M, 4]", {N, M, 4});
  RequireShape(scores, "[N, C, M]", {N, C, M});
}

const OpSpec& Nms::Spec() {
  static const OpSpec spec{"Nms",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 4]"}},
                           {{"keep", Arity::kOne, {DType::kInt64}, {1}, "[K]"}},
                           0};
  return spec;
}

Nms::Attrs::Attrs(const AttrSource& source)
    : iou_threshold(AttrReader(source, "iou_threshold").Get<float>()) {}

Nms::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  Size M;
  Bind(boxes, {&M, nullptr});
  RequireShape(boxes, "[M, 4]", {M, 4});
}

const OpSpec& NonMaxSuppression::Spec() {
  static const OpSpec spec{
      "NonMaxSuppression",
      {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, 4]"},
       {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, C, M]"},
       {"max_output_boxes_per_class", Arity::kOptional, {DType::kInt32, DType::kInt64}, {0, 1}, "[1] or []"},
       {"iou_threshold", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {0, 1}, "[1] or []"},
       {"score_threshold", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {0, 1}, "[1] or []"}},
      {{"selected_indices", Arity::kOne, {DType::kInt64}, {2}, "[K, 3]"}},
      0};
  return spec;
}

NonMaxSuppression::Attrs::Attrs(const AttrSource& source)
    : center_point_box(AttrReader(source, "center_point_box").Get<bool>(false)) {}

NonMaxSuppression::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  scores = reader.Next();
  max_output_boxes_per_class = reader.Next();
  iou_threshold = reader.Next();
  score_threshold = reader.Next();
  Size N, M, C;
  Bind(boxes, {&N, &M, nullptr});
  Bind(scores, {&N, &C, &M});
  RequireImageLimit(N);
  RequireShape(boxes, "[N, M, 4]", {N, M, 4});
  RequireShape(scores, "[N, C, M]", {N, C, M});
  RequireShape(max_output_boxes_per_class, "[1]", {1});
  RequireShape(max_output_boxes_per_class, "[]", {});
  RequireShape(iou_threshold, "[1]", {1});
  RequireShape(iou_threshold, "[]", {});
  RequireShape(score_threshold, "[1]", {1});
  RequireShape(score_threshold, "[]", {});
}

const OpSpec& SoftNms::Spec() {
  static const OpSpec spec{"SoftNms",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, 4]"},
                            {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, C, M]"}},
                           {{"selected_indices", Arity::kOne, {DType::kInt64}, {2}, "[K, 3]"},
                            {"selected_scores", Arity::kOne, {}, {1}, "[K]"}},
                           0};
  return spec;
}

SoftNms::Attrs::Attrs(const AttrSource& source)
    : method(AttrReader(source, "method").Choice<Method>({"linear", "gaussian", "hard"}, "linear")),
      iou_threshold(AttrReader(source, "iou_threshold").Min(0).Get<float>(0.3f)),
      sigma(AttrReader(source, "sigma").Positive().Get<float>(0.5f)),
      pixel_offset(AttrReader(source, "pixel_offset").Get<bool>(false)),
      score_threshold(AttrReader(source, "score_threshold").Get<float>(0.0f)),
      max_output_boxes_per_class(AttrReader(source, "max_output_boxes_per_class").Get<int32_t>(-1)) {}

SoftNms::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  scores = reader.Next();
  Size N, M, C;
  Bind(boxes, {&N, &M, nullptr});
  Bind(scores, {&N, &C, &M});
  RequireImageLimit(N);
  RequireShape(boxes, "[N, M, 4]", {N, M, 4});
  RequireShape(scores, "[N, C, M]", {N, C, M});
}

const OpSpec& RotatedIou::Spec() {
  static const OpSpec spec{"RotatedIou",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 5]"},
                            {"others", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[M, 5]"}},
                           {{"iou", Arity::kOne, {}, {2}, "[R, M]"}},
                           0};
  return spec;
}

RotatedIou::Attrs::Attrs(const AttrSource&) {}

RotatedIou::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  others = reader.Next();
  Size R, M;
  Bind(boxes, {&R, nullptr});
  Bind(others, {&M, nullptr});
  RequireShape(boxes, "[R, 5]", {R, 5});
  RequireShape(others, "[M, 5]", {M, 5});
}

const OpSpec& RotatedNms::Spec() {
  static const OpSpec spec{"RotatedNms",
                           {{"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, M, 5]"},
                            {"scores", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[N, C, M]"}},
                           {{"selected_indices", Arity::kOne, {DType::kInt64}, {2}, "[K, 3]"},
                            {"selected_scores", Arity::kOne, {}, {1}, "[K]"}},
                           0};
  return spec;
}

RotatedNms::Attrs::Attrs(const AttrSource& source)
    : iou_threshold(AttrReader(source, "iou_threshold").Min(0).Max(1).Get<float>(0.5f)),
      score_threshold(AttrReader(source, "score_threshold").Get<float>(0.0f)),
      max_output_boxes_per_class(AttrReader(source, "max_output_boxes_per_class").Get<int32_t>(-1)) {}

RotatedNms::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  boxes = reader.Next();
  scores = reader.Next();
  Size N, M, C;
  Bind(boxes, {&N, &M, nullptr});
  Bind(scores, {&N, &C, &M});
  RequireImageLimit(N);
  RequireShape(boxes, "[N, M, 5]", {N, M, 5});
  RequireShape(scores, "[N, C, M]", {N, C, M});
}

const OpSpec& RotatedRoiAlign::Spec() {
  static const OpSpec spec{"RotatedRoiAlign",
                           {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, C, H, W]"},
                            {"boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, 5]"},
                            {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
                            {"batch_indices", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[R]"}},
                           {{"out", Arity::kOne, {}, {4}, "[R, C, pooled_height, pooled_width]"}},
                           0};
  return spec;
}

RotatedRoiAlign::Attrs::Attrs(const AttrSource& source)
    : sampling_ratio(AttrReader(source, "sampling_ratio").Min(0).Max(64).Get<int32_t>(0)),
      spatial_scale(AttrReader(source, "spatial_scale").Positive().Get<float>(1.0f)),
      pooled_height(AttrReader(source, "pooled_height").Min(1).Max(1024).Get<int32_t>()),
      pooled_width(AttrReader(source, "pooled_width").Min(1).Max(1024).Get<int32_t>()),
      aligned(AttrReader(source, "aligned").Get<bool>(true)),
      trust_counts(AttrReader(source, "trust_counts").Get<bool>(false)) {}

RotatedRoiAlign::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  boxes = reader.Next();
  counts = reader.Next();
  batch_indices = reader.Next();
  Size N, C, H, W, R;
  Bind(x, {&N, &C, &H, &W});
  Bind(boxes, {&R, nullptr});
  Bind(counts, {&N});
  Bind(batch_indices, {&R});
  RequireImageLimit(N);
  if (!(!(counts.given() && batch_indices.given())))
    BreakRule("give either counts or batch_indices, not both",
              {Fact("counts", counts), Fact("batch_indices", batch_indices)});
  RequireShape(x, "[N, C, H, W]", {N, C, H, W});
  RequireShape(boxes, "[R, 5]", {R, 5});
  RequireShape(counts, "[N]", {N});
  RequireShape(batch_indices, "[R]", {R});
}

const OpSpec& BipartiteMatch::Spec() {
  static const OpSpec spec{"BipartiteMatch",
                           {{"similarity", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[R, M]"},
                            {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
                           {{"match_indices", Arity::kOne, {DType::kInt32}, {2}, "[N, M]"},
                            {"match_similarity", Arity::kOne, {}, {2}, "[N, M]"}},
                           0};
  return spec;
}

BipartiteMatch::Attrs::Attrs(const AttrSource& source)
    : match_type(
          AttrReader(source, "match_type").Choice<MatchType>({"bipartite", "per_prediction"}, "bipartite")),
      dist_threshold(AttrReader(source, "dist_threshold").Get<float>(0.5f)) {}

BipartiteMatch::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  similarity = reader.Next();
  counts = reader.Next();
  Size R, M, N;
  Bind(similarity, {&R, &M});
  Bind(counts, {&N});
  RequireImageLimit(N);
  RequireShape(similarity, "[R, M]", {R, M});
  RequireShape(counts, "[N]", {N});
}

const OpSpec& MineHardExamples::Spec() {
  static const OpSpec spec{
      "MineHardExamples",
      {{"cls_loss", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[N, M]"},
       {"match_indices", Arity::kOne, {DType::kInt32, DType::kInt64}, {2}, "[N, M]"},
       {"match_similarity", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {2}, "[N, M]"},
       {"loc_loss", Arity::kOptional, {DType::kFloat32, DType::kFloat16}, {2}, "[N, M]"}},
      {{"negatives", Arity::kOne, {DType::kInt32}, {2}, "[Q, 1]"},
       {"negative_counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"},
       {"match_indices", Arity::kOne, {DType::kInt32}, {2}, "[N, M]"}},
      0};
  return spec;
}

MineHardExamples::Attrs::Attrs(const AttrSource& source)
    : mining_type(AttrReader(source, "mining_type")
                      .Choice<MiningType>({"max_negative", "hard_example"}, "max_negative")),
      neg_pos_ratio(AttrReader(source, "neg_pos_ratio").Min(0).Get<float>(3.0f)),
      neg_dist_threshold(AttrReader(source, "neg_dist_threshold").Get<float>(0.5f)),
      sample_size(AttrReader(source, "sample_size").Min(0).Get<int32_t>(0)) {}

MineHardExamples::Inputs::Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  cls_loss = reader.Next();
  match_indices = reader.Next();
  match_similarity = reader.Next();
  loc_loss = reader.Next();
  Size N, M;
  Bind(cls_loss, {&N, &M});
  Bind(match_indices, {&N, &M});
  Bind(match_similarity, {&N, &M});
  Bind(loc_loss, {&N, &M});
  RequireImageLimit(N);
  if (!((attrs.mining_type == MiningType::kMaxNegative) || (double(attrs.sample_size) > 0)))
    BreakRule("hard_example needs a positive sample_size", {Fact("sample_size", attrs.sample_size)});
  RequireShape(cls_loss, "[N, M]", {N, M});
  RequireShape(match_indices, "[N, M]", {N, M});
  RequireShape(match_similarity, "[N, M]", {N, M});
  RequireShape(loc_loss, "[N, M]", {N, M});
}

const OpSpec& TargetAssign::Spec() {
  static const OpSpec spec{
      "TargetAssign",
      {{"x", Arity::kOne, {DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kInt64}, {3}, "[R, P, K]"},
       {"match_indices", Arity::kOne, {DType::kInt32, DType::kInt64}, {2}, "[N, M]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
       {"negatives", Arity::kOptional, {DType::kInt32, DType::kInt64}, {2}, "[Q, 1]"},
       {"negative_counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
      {{"out", Arity::kOne, {}, {3}, "[N, M, K]"},
       {"weights", Arity::kOne, {DType::kFloat32}, {3}, "[N, M, 1]"}},
      0};
  return spec;
}

TargetAssign::Attrs::Attrs(const AttrSource& source)
    : mismatch_value(AttrReader(source, "mismatch_value").Get<int32_t>(0)) {}

TargetAssign::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  x = reader.Next();
  match_indices = reader.Next();
  counts = reader.Next();
  negatives = reader.Next();
  negative_counts = reader.Next();
  Size R, P, K, N, M, Q;
  Bind(x, {&R, &P, &K});
  Bind(match_indices, {&N, &M});
  Bind(counts, {&N});
  Bind(negatives, {&Q, nullptr});
  Bind(negative_counts, {&N});
  RequireImageLimit(N);
  if (!((P > 0) || (M == 0))) BreakRule("x must have at least one column", {Fact("P", P), Fact("M", M)});
  if (!(negatives.given() || !negative_counts.given()))
    BreakRule("negative_counts needs negatives",
              {Fact("negatives", negatives), Fact("negative_counts", negative_counts)});
  RequireShape(x, "[R, P, K]", {R, P, K});
  RequireShape(match_indices, "[N, M]", {N, M});
  RequireShape(counts, "[N]", {N});
  RequireShape(negatives, "[Q, 1]", {Q, 1});
  RequireShape(negative_counts, "[N]", {N});
}

const OpSpec& SsdTargetAssign::Spec() {
  static const OpSpec spec{
      "SsdTargetAssign",
      {{"encoded_boxes", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {3}, "[R, M, 4]"},
       {"labels", Arity::kOne, {DType::kInt32, DType::kInt64}, {2}, "[R, 1]"},
       {"match_indices", Arity::kOne, {DType::kInt32, DType::kInt64}, {2}, "[N, M]"},
       {"counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"},
       {"negatives", Arity::kOptional, {DType::kInt32, DType::kInt64}, {2}, "[Q, 1]"},
       {"negative_counts", Arity::kOptional, {DType::kInt32, DType::kInt64}, {1}, "[N]"}},
      {{"boxes", Arity::kOne, {}, {3}, "[N, M, 4]"},
       {"box_weights", Arity::kOne, {}, {3}, "[N, M, 1]"},
       {"labels", Arity::kOne, {DType::kInt32}, {3}, "[N, M, 1]"},
       {"label_weights", Arity::kOne, {}, {3}, "[N, M, 1]"}},
      0};
  return spec;
}

SsdTargetAssign::Attrs::Attrs(const AttrSource& source)
    : background_label(AttrReader(source, "background_label").Get<int32_t>(0)) {}

SsdTargetAssign::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  encoded_boxes = reader.Next();
  labels = reader.Next();
  match_indices = reader.Next();
  counts = reader.Next();
  negatives = reader.Next();
  negative_counts = reader.Next();
  Size R, M, N, Q;
  Bind(encoded_boxes, {&R, &M, nullptr});
  Bind(labels, {&R, nullptr});
  Bind(match_indices, {&N, &M});
  Bind(counts, {&N});
  Bind(negatives, {&Q, nullptr});
  Bind(negative_counts, {&N});
  RequireImageLimit(N);
  if (!(negatives.given() || !negative_counts.given()))
    BreakRule("negative_counts needs negatives",
              {Fact("negatives", negatives), Fact("negative_counts", negative_counts)});
  RequireShape(encoded_boxes, "[R, M, 4]", {R, M, 4});
  RequireShape(labels, "[R, 1]", {R, 1});
  RequireShape(match_indices, "[N, M]", {N, M});
  RequireShape(counts, "[N]", {N});
  RequireShape(negatives, "[Q, 1]", {Q, 1});
  RequireShape(negative_counts, "[N]", {N});
}

const OpSpec& TextBoxes::Spec() {
  static const OpSpec spec{
      "TextBoxes",
      {{"probabilities", Arity::kOne, {DType::kFloat32, DType::kFloat16}, {4}, "[N, 1, H, W]"},
       {"image_size",
        Arity::kOptional,
        {DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kInt64},
        {2},
        "[N, 2]"}},
      {{"corners", Arity::kOne, {DType::kFloat32}, {3}, "[K, 4, 2]"},
       {"scores", Arity::kOne, {DType::kFloat32}, {1}, "[K]"},
       {"counts", Arity::kOne, {DType::kInt32}, {1}, "[N]"}},
      0};
  return spec;
}

TextBoxes::Attrs::Attrs(const AttrSource& source)
    : threshold(AttrReader(source, "threshold").Get<float>(0.3f)),
      box_threshold(AttrReader(source, "box_threshold").Get<float>(0.6f)),
      unclip_ratio(AttrReader(source, "unclip_ratio").Min(0).Max(100).Get<float>(1.5f)),
      max_candidates(AttrReader(source, "max_candidates").Min(0).Max(65536).Get<int32_t>(1000)),
      dilate(AttrReader(source, "dilate").Get<bool>(false)),
      score_mode(AttrReader(source, "score_mode").Choice<ScoreMode>({"rectangle", "outline"}, "rectangle")) {}

TextBoxes::Inputs::Inputs(const Attrs&, std::vector<Tensor> node_inputs) {
  InputReader reader(Spec(), std::move(node_inputs));
  probabilities = reader.Next();
  image_size = reader.Next();
  Size N, H, W;
  Bind(probabilities, {&N, nullptr, &H, &W});
  Bind(image_size, {&N, nullptr});
  RequireImageLimit(N);
  if (!((H <= 32768) && (W <= 32768)))
    BreakRule("a side of probabilities is past the limit of 32768", {Fact("H", H), Fact("W", W)});
  RequireShape(probabilities, "[N, 1, H, W]", {N, 1, H, W});
  RequireShape(image_size, "[N, 2]", {N, 2});
}

}  // namespace detops
