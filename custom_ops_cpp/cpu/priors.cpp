// AnchorGenerator, PriorBox and DensityPriorBox.
#include "core/priors.h"

#include "cpu/execute.h"

namespace detops::cpu {
namespace {

void WritePriors(const PriorLayout& layout, Context& context) {
  float* boxes = context.Output(0, layout.OutputShape());
  float* variances = context.Output(1, layout.OutputShape());
  if (layout.rows == 0 || layout.columns == 0) return;
  // x depends only on the column and y only on the row, so the divisions are done once for each.
  std::vector<Box> first_row;
  for (int column = 0; column < layout.columns; ++column) {
    for (const PriorShape& shape : layout.shapes) first_row.push_back(layout.grid.At(0, column, shape));
  }
  const size_t per_cell = layout.shapes.size(), per_row = first_row.size();
  constexpr int64_t kFloatsPerPrior = 8;  // A box and its variances.
  context.ParallelRanges(layout.rows, kFloatsPerPrior * per_row, [&](int64_t begin, int64_t end) {
    const Box variance = layout.variances;
    for (int64_t row = begin; row < end; ++row) {
      for (size_t p = 0; p < per_cell; ++p) {
        const Box y = layout.grid.At(static_cast<int>(row), 0, layout.shapes[p]);
        for (size_t i = p; i < per_row; i += per_cell) {
          StoreBox({first_row[i].x1, y.y1, first_row[i].x2, y.y2}, boxes + 4 * (row * per_row + i));
          StoreBox(variance, variances + 4 * (row * per_row + i));
        }
      }
    }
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

}  // namespace detops::cpu
