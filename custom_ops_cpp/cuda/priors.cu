// AnchorGenerator, PriorBox and DensityPriorBox.
#include "core/priors.h"
#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

void WritePriors(const PriorLayout& layout, Context& context) {
  const FloatOutput boxes = context.Output(0, layout.OutputShape());
  const FloatOutput variances = context.Output(1, layout.OutputShape());
  const PriorShape* shapes = Upload(context, layout.shapes);
  const int per_cell = static_cast<int>(layout.shapes.size()), columns = layout.columns;
  const PriorGrid grid = layout.grid;
  const Box variance = layout.variances;
  ForEach(context, layout.rows * columns * per_cell, [=] __device__(int i) {
    const int cell = i / per_cell;
    boxes.SetBox(i, grid.At(cell / columns, cell % columns, shapes[i % per_cell]));
    variances.SetBox(i, variance);
  });
}

}  // namespace

void Run(const AnchorGenerator::Attrs& attrs, const AnchorGenerator::Inputs& in, Context& context) {
  WritePriors(LayoutOf(attrs, in), context);
}

void Run(const PriorBox::Attrs& attrs, const PriorBox::Inputs& in, Context& context) {
  WritePriors(LayoutOf(attrs, in), context);
}

void Run(const DensityPriorBox::Attrs& attrs, const DensityPriorBox::Inputs& in, Context& context) {
  WritePriors(LayoutOf(attrs, in), context);
}

}  // namespace detops::cuda
