#include "core/inputs.h"

#include <cmath>
#include <iomanip>
#include <numeric>

#include "core/limits.h"

namespace detops {
namespace {

template <class T>
bool Contains(const std::vector<T>& values, T value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

void Check(const TensorSpec& spec, const Tensor& tensor) {
  if (!tensor.given()) {
    if (spec.arity != Arity::kOptional) Refuse(tensor.name, " is required");
    return;
  }
  if (!Contains(spec.types, tensor.dtype)) {
    std::string wanted;
    for (const DType dtype : spec.types) wanted += Text(wanted.empty() ? "" : " or ", NameOf(dtype));
    Refuse(tensor.name, " must be ", wanted, ", got ",
           tensor.dtype == DType::kOther ? tensor.other_type : NameOf(tensor.dtype));
  }
  if (!Contains(spec.ranks, tensor.rank())) {
    Refuse(tensor.name, " must have shape ", spec.shape, ", got ", ListText(tensor.shape));
  }
  CheckedElementCount(tensor.shape, tensor.name);
}

std::string WholeNumber(double value) { return Text(std::setprecision(19), value); }

}  // namespace

std::vector<size_t> SpecIndices(const OpSpec& spec, size_t count) {
  const size_t lists = spec.ListCount();
  const size_t singles = spec.inputs.size() - lists;
  std::vector<size_t> indices(singles);
  std::iota(indices.begin(), indices.end(), 0);
  if (lists == 0) {
    if (count > singles) Refuse("at most ", singles, " inputs are known, got ", count);
    return indices;
  }
  const size_t listed = count - std::min(count, singles);
  if (listed == 0 || listed % lists != 0 || listed / lists > kMaxListLength) {
    Refuse("each of the ", lists, " lists needs a tensor for every level, of 1 to ", kMaxListLength, "; got ",
           listed, " tensors");
  }
  for (size_t i = 0; i < listed; ++i) indices.push_back(singles + i / (listed / lists));
  return indices;
}

InputReader::InputReader(const OpSpec& spec, std::vector<Tensor> node_inputs)
    : tensors_(std::move(node_inputs)) {
  const std::vector<size_t> indices = SpecIndices(spec, tensors_.size());
  tensors_.resize(indices.size());
  list_length_ = std::count(indices.begin(), indices.end(), indices.back());
  size_t level = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const TensorSpec& input = spec.inputs[indices[i]];
    tensors_[i].name = input.name;
    if (input.arity == Arity::kList) {
      tensors_[i].name += "[" + std::to_string(level % list_length_) + "]";
      ++level;
    }
    Check(input, tensors_[i]);
  }
}

std::vector<Tensor> InputReader::List() {
  std::vector<Tensor> list(list_length_);
  for (Tensor& tensor : list) tensor = Next();
  return list;
}

void Bind(const Tensor& tensor, std::initializer_list<Size*> sizes) {
  if (tensor.shape.size() != sizes.size()) return;
  const int64_t* dim = tensor.shape.data();
  for (Size* size : sizes) {
    if (size && std::isnan(size->value)) size->value = static_cast<double>(*dim);
    ++dim;
  }
}

void RequireShape(const Tensor& tensor, const char* form, std::initializer_list<double> sizes) {
  if (tensor.shape.size() != sizes.size()) return;
  if (std::equal(sizes.begin(), sizes.end(), tensor.shape.begin())) return;
  std::vector<std::string> wanted;
  for (const double size : sizes) wanted.push_back(WholeNumber(size));
  Refuse(tensor.name, " must have shape ", form, " = ", ListText(wanted), ", got ", ListText(tensor.shape));
}

void RequireImageLimit(Size images) {
  if (images > kMaxImages) Refuse("a batch of ", WholeNumber(images), " is past the limit of ", kMaxImages);
}

std::string Fact(const char* name, double value) {
  return Text(name, " = ", value == std::floor(value) ? WholeNumber(value) : Text(value));
}

std::string Fact(const char* name, const Tensor& tensor) {
  return tensor.given() ? Text(name, " of shape ", ListText(tensor.shape)) : Text("no ", name);
}

std::string Fact(const char* name, const std::vector<Tensor>& tensors) {
  return Text(tensors.size(), " ", name);
}

void BreakRule(const char* message, std::initializer_list<std::string> facts) {
  std::string text;
  for (const std::string& fact : facts) text += (text.empty() ? "; got " : ", ") + fact;
  Refuse(message, text);
}

}  // namespace detops
