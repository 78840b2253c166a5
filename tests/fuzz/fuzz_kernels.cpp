// Runs every CPU kernel on arbitrary shapes, attributes and values. Beyond what the sanitizers find, a kernel
// must write all of its outputs, and the same ones whatever the order of its tasks.
#include "cpu/execute.h"
#include "random_node.h"

namespace detops {
namespace {

struct FakeRuntime final : OutputAllocator, cpu::ThreadPool {
  FakeRuntime(int outputs_wanted, bool is_second_run) : outputs(outputs_wanted), second_run(is_second_run) {}

  int count() const override { return static_cast<int>(outputs.size()); }

  void* Allocate(int index, DType dtype, const Shape& shape) override {
    const int64_t size = CheckedElementCount(shape, "output");
    if (size > 300000) throw RandomNode::TooLarge();
    if (index >= count()) return nullptr;
    outputs[index].assign(size * SizeOf(dtype), second_run ? 0x55 : 0x2a);
    return outputs[index].data();
  }

  void Run(size_t tasks, void (*task)(void*, size_t), void* state) const override {
    for (size_t i = 0; i < tasks; ++i) task(state, second_run ? tasks - 1 - i : i);
  }

  std::vector<std::vector<char>> outputs;
  bool second_run;
};

template <class Op>
void Fuzz(FuzzedDataProvider& data) try {
  RandomNode node(Op::Spec(), data);
  const typename Op::Attrs attrs(node);
  const int outputs = node.OutputCount();
  const std::vector<Tensor> inputs = node.Inputs();
  FakeRuntime first(outputs, false), second(outputs, true);
  cpu::Execute<Op>(attrs, inputs, first, first);
  cpu::Execute<Op>(attrs, inputs, second, second);
  if (first.outputs != second.outputs) throw std::logic_error(Text(Op::Spec().name, " is not repeatable"));
} catch (const InvalidArgument&) {
} catch (const RandomNode::TooLarge&) {
}

}  // namespace
}  // namespace detops

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
#define DETOPS_TARGET(Op) detops::Fuzz<detops::Op>,
  constexpr void (*kTargets[])(FuzzedDataProvider&) = {DETOPS_FOR_EACH_OP(DETOPS_TARGET)};
  if (size == 0) return 0;
  FuzzedDataProvider data(bytes + 1, size - 1);
  kTargets[bytes[0] % std::size(kTargets)](data);
  return 0;
}
