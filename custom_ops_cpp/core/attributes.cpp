#include "core/attributes.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/limits.h"
#include "core/spec.h"

namespace detops {

bool HasConstantWeights(const OpSpec& spec, const AttrSource& node) {
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    const std::string name = spec.inputs[i].name;
    if ((name == "weight" || name == "depthwise_weight") && !node.IsConstantInput(i)) return false;
  }
  return true;
}

template <class T>
const T& AttrReader::As(const char* kind) const {
  constexpr const char* kKinds[] = {"an int", "a float", "a string", "a list of ints", "a list of floats"};
  if (const T* value = std::get_if<T>(&*value_)) return *value;
  Refuse(name_, " must be ", kind, ", got ", kKinds[value_->index()]);
}

template <class T, class Stored>
T AttrReader::InRange(Stored value) const {
  const double number = static_cast<double>(value);
  const double limit = std::numeric_limits<T>::max();
  const double min = std::max(min_, -limit);
  const double max = std::min(max_, limit);
  if (!std::isfinite(number)) Refuse(name_, " must be finite, got ", value);
  if (number < min) Refuse(name_, " must be at least ", static_cast<T>(min), ", got ", value);
  if (number > max) Refuse(name_, " must be at most ", static_cast<T>(max), ", got ", value);
  if (positive_ && number <= 0) Refuse(name_, " must be positive, got ", value);
  return static_cast<T>(value);
}

template <class Stored, class T>
void AttrReader::ReadList(std::vector<T>& result, const char* kind) const {
  // The runtime doesn't tell the type of an empty list.
  const auto* ints = std::get_if<std::vector<int64_t>>(&*value_);
  if (!ints || !ints->empty()) {
    for (const Stored value : As<std::vector<Stored>>(kind)) result.push_back(InRange<T>(value));
  }
  if (length_ && result.size() != *length_) {
    Refuse(name_, " must have ", *length_, " values, got ", result.size());
  }
  if (result.empty() && !may_be_empty_) Refuse(name_, " must not be empty");
  if (result.size() > kMaxListLength) {
    Refuse(name_, " must have at most ", kMaxListLength, " values, got ", result.size());
  }
}

void AttrReader::RequirePresent() const {
  if (!value_) Refuse("the attribute ", name_, " is required");
}

void AttrReader::Read(bool& result) const {
  const int64_t value = As<int64_t>("an int");
  if (value != 0 && value != 1) Refuse(name_, " must be 0 or 1, got ", value);
  result = value == 1;
}

void AttrReader::Read(int32_t& result) const { result = InRange<int32_t>(As<int64_t>("an int")); }
void AttrReader::Read(float& result) const { result = InRange<float>(As<float>("a float")); }
void AttrReader::Read(std::vector<int32_t>& result) const { ReadList<int64_t>(result, "a list of ints"); }
void AttrReader::Read(std::vector<float>& result) const { ReadList<float>(result, "a list of floats"); }

int AttrReader::ChoiceIndex(const std::vector<std::string>& choices) const {
  const std::string& value = As<std::string>("a string");
  const auto found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end()) Refuse(name_, " must be one of ", ListText(choices), ", got '", value, "'");
  return static_cast<int>(found - choices.begin());
}

}  // namespace detops
