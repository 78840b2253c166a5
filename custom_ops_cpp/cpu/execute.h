// The CPU kernels. Their inputs already match the declaration, and no result depends on the thread count.
#pragma once

#include "core/ops.h"
#include "cpu/context.h"
#include "cpu/simd/kernels.h"

namespace detops::cpu {

#define DETOPS_DECLARE(Op) void Run(const Op::Attrs& attrs, const Op::Inputs& in, Context& context);
DETOPS_FOR_EACH_OP(DETOPS_DECLARE)
#undef DETOPS_DECLARE

template <class Op>
void Execute(const typename Op::Attrs& attrs, std::vector<Tensor> node_inputs, OutputAllocator& outputs,
             const ThreadPool& pool, const WeightCache& weights = {}) {
  Context context(Op::Spec(), node_inputs, outputs, pool, weights);
  Run(attrs, typename Op::Inputs(attrs, std::move(node_inputs)), context);
  context.NarrowOutputs();
}

}  // namespace detops::cpu
