// Turns a fuzzer's bytes into a node. Most choices follow the declaration, so that kernels are reached.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <random>

#include "attribute_kinds.h"
#include "core/attributes.h"
#include "core/half.h"
#include "core/inputs.h"

namespace detops {

class RandomNode final : public AttrSource {
 public:
  struct TooLarge {};

  RandomNode(const OpSpec& spec, FuzzedDataProvider& data)
      : spec_(spec), data_(data), length_(1 + Below(4)) {}

  std::optional<AttrValue> Find(const char* name) const override {
    const AttributeKind& declared = kAttributeKinds.at(std::string(spec_.name) + "." + name);
    const std::string kind =
        Rarely() ? data_.PickValueInArray({"int", "float", "ints", "floats"}) : declared.kind;
    if (Below(16) == 15) return std::nullopt;
    if (kind == "choice") {
      return std::string(Rarely() ? "" : declared.choices[Below(declared.choices.size())]);
    }
    if (kind == "bool" || kind == "int") {
      sizes_[name] = kind == "bool" ? Below(2) : Integer();
      return sizes_[name];
    }
    if (kind == "float") return Float();
    std::vector<int64_t> ints(Below(8) == 7 ? Below(6) : declared.length ? declared.length : length_);
    std::vector<float> floats(ints.size());
    for (size_t i = 0; i < ints.size(); ++i) {
      if (kind == "ints") {
        ints[i] = Integer();
        sizes_[name + std::to_string(i)] = ints[i];
      } else {
        floats[i] = Float();
      }
    }
    return kind == "ints" ? AttrValue(ints) : AttrValue(floats);
  }

  std::vector<Tensor> Inputs() {
    const size_t lists = spec_.ListCount(), levels = length_;
    const size_t count = spec_.inputs.size() - lists + lists * levels + Rarely();
    std::vector<Tensor> tensors;
    for (const size_t index : SpecIndices(spec_, count)) {
      const TensorSpec& input = spec_.inputs[index];
      const bool absent = input.arity == Arity::kOptional ? Below(2) : Rarely();
      tensors.push_back(absent ? Tensor() : Make(input, tensors.size() % levels));
    }
    return tensors;
  }

  int OutputCount() const {
    const int declared = static_cast<int>(spec_.outputs.size());
    if (spec_.outputs.back().arity == Arity::kList) return declared + static_cast<int>(Below(6));
    return declared - (Below(8) == 7);
  }

 private:
  static constexpr int64_t kMaxInputElements = 100000;  // Keeps each run short.

  int64_t Below(int64_t limit) const { return data_.ConsumeIntegralInRange<int64_t>(0, limit - 1); }
  // Not at 0 or 255, the bytes that a fuzzer writes most.
  bool Rarely() const { return Below(256) == 77; }

  // Mostly small and positive, sometimes 0 or -1, and now and then huge.
  int64_t Integer() const {
    const int64_t pick = Below(256);
    if (pick < 224) return 1 + pick % (pick < 160 ? 4 : 40);
    if (pick < 244) return pick < 238 ? 0 : -1;
    if (pick < 252) return Below(5000);
    if (pick < 255) return data_.ConsumeIntegral<int32_t>();
    return data_.ConsumeIntegral<int64_t>();
  }

  double Symbol(const std::string& name) {
    if (!sizes_.count(name)) sizes_[name] = static_cast<int64_t>(std::min(std::fabs(FirstValue(name)), 1e18));
    return std::fabs(static_cast<double>(sizes_[name]));
  }

  // Some sizes are tied by rules that chance would hardly ever meet.
  double FirstValue(const std::string& name) {
    const std::string key = std::string(spec_.name) + "." + name;
    const auto convolved = [&](const char* side, const char* kernel, const std::string& axis) {
      const double span =
          Symbol(side) + 2 * Symbol("paddings" + axis) - Symbol("dilations" + axis) * (Symbol(kernel) - 1);
      return std::floor((span - 1) / std::max(Symbol("strides" + axis), 1.0)) + 1;
    };
    if (std::isdigit(name[0])) return std::stoi(name);
    if (key == "YoloBox.D") {
      return static_cast<double>(length_ / 2) * (5 + Symbol("class_num") + Symbol("iou_aware"));
    }
    if (key == "PsroiPool.C") {
      return Symbol("output_channels") * Symbol("pooled_height") * Symbol("pooled_width");
    }
    if (key == "PrepareImage.C") return data_.PickValueInArray({4, 4, 4, 3, 1});
    if (key == "TextBoxes.H" || key == "TextBoxes.W") return static_cast<double>(Below(140));
    if (key == "MulticlassNms.B") return data_.PickValueInArray({4, 4, 4, 8, 32});
    if (key == "GenerateProposals.I") return static_cast<double>(2 + Below(2));
    const auto padded = [&](const char* side, const char* kernel, int axis) {
      const std::string before = std::to_string(axis), after = std::to_string(axis + 2);
      const double span = Symbol(side) + Symbol("pads" + before) + Symbol("pads" + after) - Symbol(kernel);
      return std::floor(span / std::max(Symbol("strides" + before), 1.0)) + 1;
    };
    if (key == "ChannelsLastConv.G") return Symbol("depthwise") == 1 ? 1 : Symbol("C");
    if (key == "ChannelsLastConv.O" && Symbol("depthwise") == 1) return Symbol("C");
    if (key == "ChannelsLastConv.KH") return data_.PickValueInArray({3, 3, 3, 1, 2, 5});
    if (key == "ChannelsLastConv.KW" && Below(4) < 3) return Symbol("KH");
    if (key == "ChannelsLastSeparableConv.KH") return data_.PickValueInArray({3, 5});
    if (key == "ChannelsLastSeparableConv.KW") return Symbol("KH");
    if (key == "ChannelsLastConv.OH" || key == "ChannelsLastSeparableConv.OH") return padded("H", "KH", 0);
    if (key == "ChannelsLastConv.OW" || key == "ChannelsLastSeparableConv.OW") return padded("W", "KW", 1);
    if (key == "ChannelsLastGroupNorm.C") return Symbol("any") * Symbol("groups");
    if (key == "DeformableConv.C") return Symbol("G") * Symbol("groups");
    if (key == "DeformableConv.G") return Symbol("any") * Symbol("deformable_groups");
    if (key == "DeformableConv.O") return Symbol("other") * Symbol("groups");
    if (key == "DeformableConv.OH") return convolved("H", "KH", "0");
    if (key == "DeformableConv.OW") return convolved("W", "KW", "1");
    return static_cast<double>(Integer());
  }

  // Mostly a multiple of 0.05 from -0.2 to 5.75, and otherwise any bits.
  float Float() const {
    const int64_t pick = Below(256);
    return pick < 240 ? static_cast<float>((pick + 9) % 120 - 4) / 20
                      : BitCast<float>(data_.ConsumeIntegral<uint32_t>());
  }

  // A size is a product of numbers, symbols and attributes.
  int64_t SizeOfToken(const std::string& token, size_t level) {
    double product = 1;
    std::istringstream factors(token);
    for (std::string factor; std::getline(factors, factor, '*');) {
      if (factor.find("_l") != std::string::npos) factor += std::to_string(level);
      product *= Symbol(factor);
    }
    return Rarely() ? Below(40) : static_cast<int64_t>(std::min(product, 1e18));
  }

  Shape MakeShape(const TensorSpec& input, size_t level) {
    std::vector<std::vector<std::string>> forms;
    for (const char* c = input.shape; *c; ++c) {
      if (*c != '[') continue;
      std::istringstream tokens(std::string(c + 1, std::strchr(c, ']')));
      forms.emplace_back();
      for (std::string token; std::getline(tokens >> std::ws, token, ',');) forms.back().push_back(token);
    }
    Shape shape;
    for (const std::string& token : forms[Below(forms.size())]) shape.push_back(SizeOfToken(token, level));
    if (Rarely()) shape.resize(Below(7), 1);
    return shape;
  }

  Tensor Make(const TensorSpec& input, size_t level) {
    Tensor tensor;
    tensor.dtype = Rarely() ? static_cast<DType>(1 + Below(6)) : input.types[Below(input.types.size())];
    tensor.shape = MakeShape(input, level);
    const int64_t size = CheckedElementCount(tensor.shape, input.name);
    if (size > kMaxInputElements) throw TooLarge();
    std::vector<char>& bytes = storage_.emplace_back(size * SizeOf(tensor.dtype));
    tensor.data = bytes.data();
    if (Below(16) == 15 || tensor.dtype == DType::kUint8) {
      if (size > 0) data_.ConsumeData(bytes.data(), bytes.size());
    } else if (tensor.dtype == DType::kFloat32 || tensor.dtype == DType::kFloat16) {
      FillFloats(tensor, bytes.data());
    } else if (tensor.dtype == DType::kFloat64) {
      for (int64_t i = 0; i < size; ++i) {
        const double value = Float();
        memcpy(&bytes[i * sizeof value], &value, sizeof value);
      }
    } else {
      FillIndices(tensor, bytes.data(), level);
    }
    return tensor;
  }

  // Every other pair is moved, so that rows of four tend to be upright boxes.
  void FillFloats(const Tensor& tensor, char* bytes) {
    constexpr float kOdd[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, 1e9f, -1e9f, 1e-40f, -0.0f};
    std::minstd_rand random(Below(256));
    const float low = Float() - 0.25f;
    const float range = std::ldexp(1.0f, Below(14));
    const float size = Float() * range / 16;
    const int64_t steps = data_.PickValueInArray({1000, 1, 2, 16});
    const int64_t odd_one_in = data_.PickValueInArray({1 << 30, 2, 16, 256});
    float last[2] = {};
    const bool is_boxes = Below(2);
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      const float unit = static_cast<float>(random() % steps) / static_cast<float>(steps);
      const bool is_far_corner = is_boxes && i % 4 >= 2;
      float value = is_far_corner ? last[i % 2] + unit * size : low + unit * range;
      last[i % 2] = value;
      if (random() % odd_one_in == 0) value = kOdd[random() % std::size(kOdd)];
      if (tensor.dtype == DType::kFloat16) {
        const uint16_t half = FloatToHalf(value);
        memcpy(bytes + i * sizeof half, &half, sizeof half);
      } else {
        memcpy(bytes + i * sizeof value, &value, sizeof value);
      }
    }
  }

  // Either small indices, or counts that add up to one of the sizes.
  void FillIndices(const Tensor& tensor, char* bytes, size_t level) {
    std::minstd_rand random(Below(256));
    const std::string rows = data_.PickValueInArray({"R", "Q", "R_l", ""});
    uint64_t left = rows.empty() ? 0 : SizeOfToken(rows, level);
    const int64_t low = -Below(2), range = 1 + Below(40);
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      const uint64_t share = i + 1 == count ? left : random() % (left + 1);
      const int64_t value =
          rows.empty() ? low + static_cast<int64_t>(random() % range) : static_cast<int64_t>(share);
      left -= share;
      memcpy(bytes + i * SizeOf(tensor.dtype), &value, SizeOf(tensor.dtype));
    }
  }

  const OpSpec& spec_;
  FuzzedDataProvider& data_;
  const int64_t length_;  // Of most lists, since many must be equally long.
  mutable std::map<std::string, int64_t> sizes_;
  std::vector<std::vector<char>> storage_;
};

}  // namespace detops
