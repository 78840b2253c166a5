// The steps of the generated input checks.
#pragma once

#include <initializer_list>
#include <limits>

#include "core/error.h"
#include "core/spec.h"

namespace detops {

// The index into `spec.inputs` of each of a node's `count` inputs.
std::vector<size_t> SpecIndices(const OpSpec& spec, size_t count);

// Hands out a node's inputs in order, named, with their types, ranks and sizes checked.
class InputReader {
 public:
  InputReader(const OpSpec& spec, std::vector<Tensor> node_inputs);
  Tensor Next() { return std::move(tensors_[next_++]); }
  std::vector<Tensor> List();

 private:
  std::vector<Tensor> tensors_;
  size_t next_ = 0;
  size_t list_length_ = 0;
};

// A symbol of a declared shape. It is NaN until an input gives it a value.
struct Size {
  double value = std::numeric_limits<double>::quiet_NaN();
  operator double() const { return value; }
};

// Bind gives each size that has no value yet that of its axis, and RequireShape then checks every axis. Both
// pass over a tensor that is absent or has another rank.
void Bind(const Tensor& tensor, std::initializer_list<Size*> sizes);
void RequireShape(const Tensor& tensor, const char* form, std::initializer_list<double> sizes);

void RequireImageLimit(Size images);

std::string Fact(const char* name, double value);
std::string Fact(const char* name, const Tensor& tensor);
std::string Fact(const char* name, const std::vector<Tensor>& tensors);
template <class T>
std::string Fact(const char* name, const std::vector<T>& values) {
  return Text(name, " = ", ListText(values));
}

[[noreturn]] void BreakRule(const char* message, std::initializer_list<std::string> facts);

}  // namespace detops
