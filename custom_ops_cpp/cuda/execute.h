// The CUDA kernels. Their inputs already match the declaration.
#pragma once

#include "core/ops.h"
#include "cuda/context.h"

namespace detops::cuda {

#define DETOPS_DECLARE(Op) void Run(const Op::Attrs& attrs, const Op::Inputs& in, Context& context);
DETOPS_FOR_EACH_OP(DETOPS_DECLARE)
#undef DETOPS_DECLARE

// These are there to be fast on the CPU.
template <class Op>
constexpr bool kIsOfCpuTarget =
    std::is_same_v<Op, ChannelsLastConv> || std::is_same_v<Op, ChannelsLastSeparableConv> ||
    std::is_same_v<Op, ChannelsLastGroupNorm> || std::is_same_v<Op, ChannelsLastPool>;
// CheckImage serves a decoder on the CPU, and TextBoxes follows outlines pixel by pixel.
template <class Op>
constexpr bool kIsCpuOnly =
    std::is_same_v<Op, CheckImage> || std::is_same_v<Op, TextBoxes> || kIsOfCpuTarget<Op>;

// Calls `visit(Op{})` for each op with a kernel.
template <class Visit>
void ForEachOp(const Visit& visit) {
#define DETOPS_VISIT(Op) \
  if constexpr (!kIsCpuOnly<Op>) visit(Op{});
  DETOPS_FOR_EACH_OP(DETOPS_VISIT)
#undef DETOPS_VISIT
}

// Settings that come as tensors lie in host memory, as they do for the runtime's Resize and
// NonMaxSuppression.
template <class Op>
bool ReadsOnHost(size_t input) {
  if (std::is_same_v<Op, Interpolate> || std::is_same_v<Op, PrepareImage>) return input >= 1;
  return std::is_same_v<Op, NonMaxSuppression> && input >= 2;
}

template <class Attrs, class = void>
constexpr bool kCanTrustCounts = false;
template <class Attrs>
constexpr bool kCanTrustCounts<Attrs, std::void_t<decltype(Attrs::trust_counts)>> = true;

// Whether the current device can run the kernels.
cudaError_t ProbeDevice();

template <class Op>
void Execute(const typename Op::Attrs& attrs, std::vector<Tensor> node_inputs, OutputAllocator& outputs,
             cudaStream_t stream, ScratchPool& scratch) {
  const OpSpec& spec = Op::Spec();
  const DType leading_type =
      spec.leading_input < node_inputs.size() ? node_inputs[spec.leading_input].dtype : DType::kAbsent;
  const typename Op::Inputs in(attrs, std::move(node_inputs));
  Context context(spec, leading_type, outputs, stream, scratch);
  if constexpr (kCanTrustCounts<typename Op::Attrs>) context.trusts_counts = attrs.trust_counts;
  Run(attrs, in, context);
  context.ReportFaults();
}

}  // namespace detops::cuda
