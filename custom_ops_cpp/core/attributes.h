// Reads a node's attributes and checks them against the declaration.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace detops {

using AttrValue = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>>;

class AttrSource {
 public:
  virtual ~AttrSource() = default;
  virtual std::optional<AttrValue> Find(const char* name) const = 0;
  // Whether the node's input has the same values in every run.
  virtual bool IsConstantInput(size_t) const { return false; }
};

struct OpSpec;

// Whether the node's inputs "weight" and "depthwise_weight" are constant, as far as its op has them.
bool HasConstantWeights(const OpSpec& spec, const AttrSource& node);

class AttrReader {
 public:
  AttrReader(const AttrSource& source, const char* name) : name_(name), value_(source.Find(name)) {}

  AttrReader& Min(double min) {
    min_ = min;
    return *this;
  }
  AttrReader& Max(double max) {
    max_ = max;
    return *this;
  }
  AttrReader& Positive() {
    positive_ = true;
    return *this;
  }
  AttrReader& Length(size_t length) {
    length_ = length;
    return *this;
  }

  // Returns the checked value. Without a fallback the attribute is required, and a list may not be empty.
  template <class T>
  T Get(std::optional<T> fallback = std::nullopt) {
    if (!value_ && fallback) return *fallback;
    RequirePresent();
    may_be_empty_ = fallback.has_value();
    T result;
    Read(result);
    return result;
  }

  template <class Enum>
  Enum Choice(const std::vector<std::string>& choices, const char* fallback = nullptr) {
    if (!value_ && fallback) value_ = std::string(fallback);
    RequirePresent();
    return static_cast<Enum>(ChoiceIndex(choices));
  }

 private:
  void RequirePresent() const;
  void Read(bool& result) const;
  void Read(int32_t& result) const;
  void Read(float& result) const;
  void Read(std::vector<int32_t>& result) const;
  void Read(std::vector<float>& result) const;
  int ChoiceIndex(const std::vector<std::string>& choices) const;
  template <class T>
  const T& As(const char* kind) const;
  template <class Stored, class T>
  void ReadList(std::vector<T>& result, const char* kind) const;
  template <class T, class Stored>
  T InRange(Stored value) const;

  const char* name_;
  std::optional<AttrValue> value_;
  double min_ = -std::numeric_limits<double>::infinity();
  double max_ = std::numeric_limits<double>::infinity();
  bool positive_ = false;
  bool may_be_empty_ = false;
  std::optional<size_t> length_;
};

}  // namespace detops
