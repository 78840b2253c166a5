#include "ort/custom_op.h"

namespace detops::ort {
namespace {

constexpr std::pair<DType, ONNXTensorElementDataType> kTypes[] = {
    {DType::kFloat32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
    {DType::kFloat16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
    {DType::kInt32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
    {DType::kInt64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
    {DType::kUint8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
    {DType::kFloat64, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
};

constexpr const char* kOnnxTypeNames[] = {
    "undefined", "float32", "uint8",   "int8",   "uint16", "int16",     "int32",      "int64",   "string",
    "bool",      "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"};

ONNXTensorElementDataType ToOnnx(DType dtype) {
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == dtype) return theirs;
  }
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

Tensor ViewOf(const OrtValue* value) {
  OrtTensorTypeAndShapeInfo* info;
  Check(Api().GetTensorTypeAndShape(value, &info));
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, decltype(OrtApi::ReleaseTensorTypeAndShapeInfo)> owner(
      info, Api().ReleaseTensorTypeAndShapeInfo);
  Tensor tensor;
  ONNXTensorElementDataType type;
  Check(Api().GetTensorElementType(info, &type));
  tensor.dtype = DType::kOther;
  for (const auto& [ours, theirs] : kTypes) {
    if (theirs == type) tensor.dtype = ours;
  }
  if (static_cast<size_t>(type) < std::size(kOnnxTypeNames)) tensor.other_type = kOnnxTypeNames[type];
  size_t rank;
  Check(Api().GetDimensionsCount(info, &rank));
  tensor.shape.resize(rank);
  Check(Api().GetDimensions(info, tensor.shape.data(), rank));
  void* data;
  Check(Api().GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  tensor.data = data;
  return tensor;
}

class NodeAttributes final : public AttrSource {
 public:
  explicit NodeAttributes(const OrtKernelInfo* info) : info_(info) {}

  // The runtime answers alike for a missing attribute and one of another type. Asking for each type in turn
  // keeps a mistyped one from silently taking its default.
  std::optional<AttrValue> Find(const char* name) const override {
    if (int64_t value; Succeeded(Api().KernelInfoGetAttribute_int64(info_, name, &value))) return value;
    if (float value; Succeeded(Api().KernelInfoGetAttribute_float(info_, name, &value))) return value;
    if (const auto text = List(name, Api().KernelInfoGetAttribute_string)) return std::string(text->data());
    const auto floats = List(name, Api().KernelInfoGetAttributeArray_float);
    if (floats && !floats->empty()) return *floats;
    if (const auto ints = List(name, Api().KernelInfoGetAttributeArray_int64)) return *ints;
    if (floats) return std::vector<int64_t>();
    return std::nullopt;
  }

  bool IsConstantInput(size_t index) const override {
    int is_constant = 0;
    const OrtValue* value;
    return Succeeded(Api().KernelInfoGetConstantInput_tensor(info_, index, &is_constant, &value)) &&
           is_constant;
  }

 private:
  template <class T>
  std::optional<std::vector<T>> List(const char* name, OrtStatus* (*get)(const OrtKernelInfo*, const char*,
                                                                         T*, size_t*) noexcept) const {
    size_t size = 0;
    if (!Succeeded(get(info_, name, nullptr, &size))) return std::nullopt;
    std::vector<T> values(size);
    if (size > 0) Check(get(info_, name, values.data(), &size));
    return values;
  }

  const OrtKernelInfo* info_;
};

struct NamedKernel {
  const char* name;
  std::unique_ptr<Kernel> kernel;
};

OrtCustomOpInputOutputCharacteristic CharacteristicOf(Arity arity) {
  if (arity == Arity::kList) return INPUT_OUTPUT_VARIADIC;
  return arity == Arity::kOptional ? INPUT_OUTPUT_OPTIONAL : INPUT_OUTPUT_REQUIRED;
}

}  // namespace

std::vector<Tensor> Call::Inputs() const {
  size_t count;
  Check(Api().KernelContext_GetInputCount(context_, &count));
  std::vector<Tensor> tensors(count);
  for (size_t i = 0; i < count; ++i) {
    const OrtValue* value;
    Check(Api().KernelContext_GetInput(context_, i, &value));
    if (value) tensors[i] = ViewOf(value);
  }
  return tensors;
}

int Call::count() const {
  size_t count;
  Check(Api().KernelContext_GetOutputCount(context_, &count));
  return static_cast<int>(count);
}

void* Call::Allocate(int index, DType dtype, const Shape& shape) {
  if (index >= count()) return nullptr;
  OrtValue* value;
  Check(Api().KernelContext_GetOutput(context_, index, shape.data(), shape.size(), &value));
  if (!value) return nullptr;
  // The model chooses the output's type, and a narrower one would be overrun.
  const Tensor tensor = ViewOf(value);
  if (tensor.dtype != dtype) {
    Refuse("output ", index, " must be ", NameOf(dtype), ", got ", NameOf(tensor.dtype));
  }
  return const_cast<void*>(tensor.data);
}

void CustomOp::DeclareTensors(DType leading_type) {
  const OpSpec& spec = *definition_.spec;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    const bool on_host = definition_.reads_on_host && definition_.reads_on_host(i);
    inputs_.push_back({ToOnnx(i == spec.leading_input ? leading_type : DType::kOther),
                       CharacteristicOf(spec.inputs[i].arity),
                       on_host ? OrtMemTypeCPUInput : OrtMemTypeDefault});
  }
  if (const size_t lists = spec.ListCount(); lists > 1) {
    // The runtime takes one variadic input. The first tensor stays apart, so that its type picks the op.
    inputs_.resize(inputs_.size() - lists + 2);
    inputs_[inputs_.size() - 2].characteristic = INPUT_OUTPUT_REQUIRED;
  }
  for (size_t i = 0; i < spec.outputs.size(); ++i) {
    outputs_.push_back({ToOnnx(spec.OutputType(i, leading_type)), CharacteristicOf(spec.outputs[i].arity)});
  }
}

CustomOp::CustomOp(const KernelDefinition& definition, DType leading_type)
    : OrtCustomOp{}, definition_(definition) {
  DeclareTensors(leading_type);
  using Op = const OrtCustomOp*;
  version = kApiVersion;
  GetName = [](Op op) { return Self(op).definition_.spec->name; };
  GetExecutionProviderType = [](Op op) { return Self(op).definition_.provider; };
  GetStartVersion = [](Op) { return 1; };
  GetEndVersion = [](Op) { return INT32_MAX; };

  GetInputTypeCount = [](Op op) { return Self(op).inputs_.size(); };
  GetInputType = [](Op op, size_t i) { return Self(op).inputs_[i].type; };
  GetInputCharacteristic = [](Op op, size_t i) { return Self(op).inputs_[i].characteristic; };
  GetInputMemoryType = [](Op op, size_t i) { return Self(op).inputs_[i].memory; };
  GetVariadicInputMinArity = [](Op) { return 1; };
  GetVariadicInputHomogeneity = [](Op op) -> int { return Self(op).definition_.spec->ListCount() == 1; };

  GetOutputTypeCount = [](Op op) { return Self(op).outputs_.size(); };
  GetOutputType = [](Op op, size_t i) { return Self(op).outputs_[i].type; };
  GetOutputCharacteristic = [](Op op, size_t i) { return Self(op).outputs_[i].characteristic; };
  GetVariadicOutputMinArity = [](Op) { return 1; };
  GetVariadicOutputHomogeneity = [](Op) { return 1; };

  CreateKernelV2 = [](Op op, const OrtApi*, const OrtKernelInfo* info, void** kernel) {
    const KernelDefinition& chosen = Self(op).definition_;
    *kernel = nullptr;
    return Guarded(chosen.spec->name, [&] {
      *kernel = new NamedKernel{chosen.spec->name, chosen.create(NodeAttributes(info))};
    });
  };
  KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
    const NamedKernel& named = *static_cast<const NamedKernel*>(kernel);
    return Guarded(named.name, [&] {
      Call call(context);
      named.kernel->Compute(call);
    });
  };
  KernelDestroy = [](void* kernel) { delete static_cast<NamedKernel*>(kernel); };
}

}  // namespace detops::ort
