// Runs every CPU kernel on arbitrary shapes, attributes and values. Beyond what the sanitizers find, a kernel
// must write all of its outputs, and the same ones whatever the order of its tasks.
#include "cpu/execute.h"
#include "random_node.h"

namespace detops {
namespace {

constexpr int64_t kMaxOutputElements = 300000;  // Keeps each run short.

struct FakeRuntime final : OutputAllocator, cpu::ThreadPool {
  FakeRuntime(int outputs_wanted, bool is_second_run) : outputs(outputs_wanted), second_run(is_second_run) {}

  int count() const override { return static_cast<int>(outputs.size()); }

  void* Allocate(int index, DType dtype, const Shape& shape) override {
    const int64_t size = CheckedElementCount(shape, "output");
    if (size > kMaxOutputElements) throw RandomNode::TooLarge();
    if (index >= count()) return nullptr;
    const char junk =
        second_run ? 0x55 : 0x2a;  // So that a byte which is never written differs between runs.
    outputs[index].assign(size * SizeOf(dtype), junk);
    return outputs[index].data();
  }

  void Run(size_t tasks, void (*task)(void*, size_t), void* state) const override {
    for (size_t i = 0; i < tasks; ++i) task(state, second_run ? tasks - 1 - i : i);
  }

  std::vector<std::vector<char>> outputs;
  bool second_run;
};

template <class Op>
void RunTwice(const typename Op::Attrs& attrs, const std::vector<Tensor>& inputs, int outputs) {
  FakeRuntime first(outputs, false), second(outputs, true);
  cpu::Execute<Op>(attrs, inputs, first, first);
  cpu::Execute<Op>(attrs, inputs, second, second);
  if (first.outputs != second.outputs) throw std::logic_error(Text(Op::Spec().name, " is not repeatable"));
}

template <class Op>
void FuzzNode(FuzzedDataProvider& data) {
  RandomNode node(Op::Spec(), data);
  const typename Op::Attrs attrs(node);
  const int outputs = node.OutputCount();
  RunTwice<Op>(attrs, node.Inputs(), outputs);
}

struct NoAttributes final : AttrSource {
  std::optional<AttrValue> Find(const char*) const override { return std::nullopt; }
};

void Fuzz(const uint8_t* bytes, size_t size) {
  if (bytes[0] == 0xff || bytes[0] == 0x89) {  // A JPEG or PNG file, as in seeds/.
    const Tensor file{bytes, DType::kUint8, {static_cast<int64_t>(size)}, ""};
    return RunTwice<CheckImage>(CheckImage::Attrs(NoAttributes()), {file}, 2);
  }
#define DETOPS_TARGET(Op) FuzzNode<Op>,
  constexpr void (*kTargets[])(FuzzedDataProvider&) = {DETOPS_FOR_EACH_OP(DETOPS_TARGET)};
  FuzzedDataProvider data(bytes + 1, size - 1);
  kTargets[bytes[0] % std::size(kTargets)](data);
}

}  // namespace
}  // namespace detops

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    if (size > 0) detops::Fuzz(bytes, size);
  } catch (const detops::InvalidArgument&) {
  } catch (const detops::RandomNode::TooLarge&) {
  }
  return 0;
}
