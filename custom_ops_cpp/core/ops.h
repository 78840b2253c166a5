// Generated from ort_detops/domain by `python -m tools.generate`; do not edit.
#pragma once

#include "core/attributes.h"
#include "core/spec.h"

namespace detops {

struct BoxCoder {
  static const OpSpec& Spec();
  enum class CodeType { kEncode, kDecode };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    CodeType code_type;
    int32_t axis;
    std::vector<float> variance;
    bool box_normalized;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor targets;
    Tensor priors;
    Tensor prior_variances;
  };
  enum Output { kOut };
};

struct BoxClip {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor image_info;
    Tensor counts;
  };
  enum Output { kOut };
};

struct BoxDecoderAndAssign {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float box_clip;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor priors;
    Tensor variance;
    Tensor deltas;
    Tensor scores;
  };
  enum Output { kDecoded, kAssigned };
};

struct IouSimilarity {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    bool box_normalized;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor others;
  };
  enum Output { kIou };
};

struct YoloBox {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<int32_t> anchors;
    int32_t class_num;
    float conf_thresh;
    int32_t downsample_ratio;
    bool clip_bbox;
    float scale_x_y;
    bool iou_aware;
    float iou_aware_factor;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor image_size;
  };
  enum Output { kBoxes, kScores };
};

struct ChannelsLastConv {
  static const OpSpec& Spec();
  enum class Activation { kNone, kRelu, kRelu6, kLeakyRelu, kHardSwish, kSwish };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<int32_t> strides;
    std::vector<int32_t> pads;
    bool depthwise;
    Activation activation;
    float alpha;
    bool residual_last;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor weight;
    Tensor bias;
    Tensor residual;
  };
  enum Output { kOut };
};

struct ChannelsLastSeparableConv {
  static const OpSpec& Spec();
  enum class DepthwiseActivation { kNone, kRelu, kRelu6, kLeakyRelu, kHardSwish, kSwish };
  enum class Activation { kNone, kRelu, kRelu6, kLeakyRelu, kHardSwish, kSwish };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<int32_t> strides;
    std::vector<int32_t> pads;
    DepthwiseActivation depthwise_activation;
    float depthwise_alpha;
    Activation activation;
    float alpha;
    bool residual_last;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor depthwise_weight;
    Tensor weight;
    Tensor depthwise_bias;
    Tensor bias;
    Tensor residual;
  };
  enum Output { kOut };
};

struct ChannelsLastGroupNorm {
  static const OpSpec& Spec();
  enum class Activation { kNone, kRelu, kRelu6, kLeakyRelu, kHardSwish, kSwish };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t groups;
    float epsilon;
    Activation activation;
    float alpha;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor scale;
    Tensor bias;
  };
  enum Output { kOut };
};

struct ChannelsLastPool {
  static const OpSpec& Spec();
  enum class Mode { kMax, kMean };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    Mode mode;
    std::vector<int32_t> kernel;
    std::vector<int32_t> strides;
    std::vector<int32_t> pads;
    bool whole_map;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
  };
  enum Output { kOut };
};

struct CheckImage {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t max_pixels;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor encoded;
  };
  enum Output { kChecked, kOrientation };
};

struct PrepareImage {
  static const OpSpec& Spec();
  enum class Interpolation {
    kNearest,
    kLinear,
    kCubic,
    kArea,
    kLanczos,
    kPillowNearest,
    kPillowLinear,
    kPillowCubic,
    kPillowLanczos
  };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    Interpolation interpolation;
    bool round_levels;
    std::vector<int32_t> channels;
    std::vector<float> mean;
    std::vector<float> std;
    std::vector<float> fill;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor pixels;
    Tensor size;
    Tensor scale;
    Tensor pads;
  };
  enum Output { kImage };
};

struct Interpolate {
  static const OpSpec& Spec();
  enum class Mode { kNearest, kLinear, kCubic };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    Mode mode;
    std::vector<int32_t> size;
    std::vector<float> scale;
    bool align_corners;
    bool half_pixel;
    bool step_from_scale;
    bool channels_last;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor size_tensor;
    Tensor scale_tensor;
  };
  enum Output { kOut };
};

struct DeformableConv {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<int32_t> strides;
    std::vector<int32_t> paddings;
    std::vector<int32_t> dilations;
    int32_t groups;
    int32_t deformable_groups;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor offset;
    Tensor weight;
    Tensor mask;
    Tensor bias;
  };
  enum Output { kOut };
};

struct GenerateProposals {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t pre_nms_top_n;
    int32_t post_nms_top_n;
    float nms_threshold;
    float min_size;
    float eta;
    bool pixel_offset;
    bool padded;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor scores;
    Tensor deltas;
    Tensor image_info;
    Tensor anchors;
    Tensor variances;
  };
  enum Output { kBoxes, kScores, kCounts };
};

struct DistributeFpnProposals {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t max_level;
    int32_t min_level;
    int32_t refer_level;
    float refer_scale;
    bool pixel_offset;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor counts;
  };
  enum Output { kRestoreIndex, kLevelCounts, kLevelBoxes };
};

struct CollectFpnProposals {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t post_nms_top_n;
    bool per_image;
    bool stable;
    bool padded_levels;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    std::vector<Tensor> boxes;
    std::vector<Tensor> scores;
    std::vector<Tensor> counts;
  };
  enum Output { kBoxes, kCounts };
};

struct RoiAlign {
  static const OpSpec& Spec();
  enum class Mode { kAverage, kMax };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    Mode mode;
    float spatial_scale;
    int32_t pooled_height;
    int32_t pooled_width;
    int32_t sampling_ratio;
    bool aligned;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor boxes;
    Tensor counts;
    Tensor batch_indices;
  };
  enum Output { kOut };
};

struct MultiLevelRoiAlign {
  static const OpSpec& Spec();
  enum class LevelFormula { kPaddle, kTorchvision };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<float> spatial_scales;
    LevelFormula level_formula;
    int32_t pooled_height;
    int32_t pooled_width;
    int32_t sampling_ratio;
    bool aligned;
    int32_t min_level;
    int32_t refer_level;
    float refer_scale;
    bool pixel_offset;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    std::vector<Tensor> maps;
    Tensor boxes;
    Tensor counts;
    Tensor batch_indices;
  };
  enum Output { kOut };
};

struct RoiPool {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float spatial_scale;
    int32_t pooled_height;
    int32_t pooled_width;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor boxes;
    Tensor counts;
    Tensor batch_indices;
  };
  enum Output { kOut, kArgmax };
};

struct PsroiPool {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t output_channels;
    float spatial_scale;
    int32_t pooled_height;
    int32_t pooled_width;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor boxes;
    Tensor counts;
    Tensor batch_indices;
  };
  enum Output { kOut };
};

struct AnchorGenerator {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<float> anchor_sizes;
    std::vector<float> aspect_ratios;
    std::vector<float> stride;
    std::vector<float> variances;
    float offset;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
  };
  enum Output { kAnchors, kVariances };
};

struct PriorBox {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<float> min_sizes;
    std::vector<float> max_sizes;
    std::vector<float> aspect_ratios;
    bool flip;
    bool min_max_aspect_ratios_order;
    bool clip;
    float step_w;
    float step_h;
    std::vector<float> variances;
    float offset;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor image;
  };
  enum Output { kBoxes, kVariances };
};

struct DensityPriorBox {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    std::vector<float> fixed_sizes;
    std::vector<int32_t> densities;
    std::vector<float> fixed_ratios;
    bool flatten_to_2d;
    bool clip;
    float step_w;
    float step_h;
    std::vector<float> variances;
    float offset;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor image;
  };
  enum Output { kBoxes, kVariances };
};

struct MulticlassNms {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float score_threshold;
    int32_t nms_top_k;
    int32_t keep_top_k;
    bool normalized;
    int32_t background_label;
    bool padded;
    float nms_threshold;
    float nms_eta;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor scores;
    Tensor counts;
  };
  enum Output { kDetections, kIndices, kCounts };
};

struct DecodeNms {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float score_threshold;
    int32_t nms_top_k;
    int32_t keep_top_k;
    bool normalized;
    int32_t background_label;
    bool padded;
    float nms_threshold;
    float nms_eta;
    std::vector<float> variance;
    bool box_normalized;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor deltas;
    Tensor scores;
    Tensor priors;
    Tensor prior_variances;
  };
  enum Output { kDetections, kIndices, kCounts };
};

struct MatrixNms {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float post_threshold;
    bool use_gaussian;
    float gaussian_sigma;
    float score_threshold;
    int32_t nms_top_k;
    int32_t keep_top_k;
    bool normalized;
    int32_t background_label;
    bool padded;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor scores;
  };
  enum Output { kDetections, kIndices, kCounts };
};

struct Nms {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float iou_threshold;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
  };
  enum Output { kKeep };
};

struct NonMaxSuppression {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    bool center_point_box;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor scores;
    Tensor max_output_boxes_per_class;
    Tensor iou_threshold;
    Tensor score_threshold;
  };
  enum Output { kSelectedIndices };
};

struct SoftNms {
  static const OpSpec& Spec();
  enum class Method { kLinear, kGaussian, kHard };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    Method method;
    float iou_threshold;
    float sigma;
    bool pixel_offset;
    float score_threshold;
    int32_t max_output_boxes_per_class;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor scores;
  };
  enum Output { kSelectedIndices, kSelectedScores };
};

struct RotatedIou {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor others;
  };
  enum Output { kIou };
};

struct RotatedNms {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float iou_threshold;
    float score_threshold;
    int32_t max_output_boxes_per_class;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor boxes;
    Tensor scores;
  };
  enum Output { kSelectedIndices, kSelectedScores };
};

struct RotatedRoiAlign {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t sampling_ratio;
    float spatial_scale;
    int32_t pooled_height;
    int32_t pooled_width;
    bool aligned;
    bool trust_counts;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor boxes;
    Tensor counts;
    Tensor batch_indices;
  };
  enum Output { kOut };
};

struct BipartiteMatch {
  static const OpSpec& Spec();
  enum class MatchType { kBipartite, kPerPrediction };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    MatchType match_type;
    float dist_threshold;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor similarity;
    Tensor counts;
  };
  enum Output { kMatchIndices, kMatchSimilarity };
};

struct MineHardExamples {
  static const OpSpec& Spec();
  enum class MiningType { kMaxNegative, kHardExample };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    MiningType mining_type;
    float neg_pos_ratio;
    float neg_dist_threshold;
    int32_t sample_size;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor cls_loss;
    Tensor match_indices;
    Tensor match_similarity;
    Tensor loc_loss;
  };
  enum Output { kNegatives, kNegativeCounts, kMatchIndices };
};

struct TargetAssign {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t mismatch_value;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor x;
    Tensor match_indices;
    Tensor counts;
    Tensor negatives;
    Tensor negative_counts;
  };
  enum Output { kOut, kWeights };
};

struct SsdTargetAssign {
  static const OpSpec& Spec();
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    int32_t background_label;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor encoded_boxes;
    Tensor labels;
    Tensor match_indices;
    Tensor counts;
    Tensor negatives;
    Tensor negative_counts;
  };
  enum Output { kBoxes, kBoxWeights, kLabels, kLabelWeights };
};

struct TextBoxes {
  static const OpSpec& Spec();
  enum class ScoreMode { kRectangle, kOutline };
  struct Attrs {
    explicit Attrs(const AttrSource& source);
    float threshold;
    float box_threshold;
    float unclip_ratio;
    int32_t max_candidates;
    bool dilate;
    ScoreMode score_mode;
  };
  struct Inputs {
    Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
    Tensor probabilities;
    Tensor image_size;
  };
  enum Output { kCorners, kScores, kCounts };
};

}  // namespace detops

// clang-format off
#define DETOPS_FOR_EACH_OP(X) \
  X(BoxCoder) \
  X(BoxClip) \
  X(BoxDecoderAndAssign) \
  X(IouSimilarity) \
  X(YoloBox) \
  X(ChannelsLastConv) \
  X(ChannelsLastSeparableConv) \
  X(ChannelsLastGroupNorm) \
  X(ChannelsLastPool) \
  X(CheckImage) \
  X(PrepareImage) \
  X(Interpolate) \
  X(DeformableConv) \
  X(GenerateProposals) \
  X(DistributeFpnProposals) \
  X(CollectFpnProposals) \
  X(RoiAlign) \
  X(MultiLevelRoiAlign) \
  X(RoiPool) \
  X(PsroiPool) \
  X(AnchorGenerator) \
  X(PriorBox) \
  X(DensityPriorBox) \
  X(MulticlassNms) \
  X(DecodeNms) \
  X(MatrixNms) \
  X(Nms) \
  X(NonMaxSuppression) \
  X(SoftNms) \
  X(RotatedIou) \
  X(RotatedNms) \
  X(RotatedRoiAlign) \
  X(BipartiteMatch) \
  X(MineHardExamples) \
  X(TargetAssign) \
  X(SsdTargetAssign) \
  X(TextBoxes)
// clang-format on
