// Interpolate. A thread works out the taps of one output position, and applies them to a few planes.
#include "core/indices.h"
#include "core/resize.h"
#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

constexpr int kPlanesEach = 8;

// The input as [planes, z, y, x, depth]. An axis that it lacks has one cell and one tap.
struct ResizeGeometry {
  int planes, depth;
  ResizeAxis z, y, x;

  __host__ __device__ int PlaneIn() const { return z.in * y.in * x.in * depth; }
  __host__ __device__ int PlaneOut() const { return z.out * y.out * x.out * depth; }
};

// With the count known at compile time, these stay in registers.
template <int kTaps>
struct AxisTaps {
  int offsets[kMaxResizeTaps];
  float weights[kMaxResizeTaps];
  bool single;

  __device__ AxisTaps(ResizeAxis axis, int k, int stride) : single(axis.taps == 1) {
    axis.taps = kTaps;
    axis.Taps(k, offsets, weights);
    for (int t = 0; t < kTaps; ++t) offsets[t] *= stride;
  }

  template <class Read>
  __device__ float Blend(int first, const Read& read) const {
    float sum = read(first + offsets[0]);
    if (single) return sum;
    sum *= weights[0];
    for (int t = 1; t < kTaps; ++t) sum = fmaf(weights[t], read(first + offsets[t]), sum);
    return sum;
  }
};

template <int kTaps>
void Resize(Context& context, const ResizeGeometry& sizes, Floats input, FloatOutput out) {
  const int plane_in = sizes.PlaneIn(), plane_out = sizes.PlaneOut();
  ForEach(context, CeilDiv(sizes.planes, kPlanesEach) * plane_out, [=] __device__(int i) {
    const int position = i % plane_out;
    const int pixel = position / sizes.depth;
    const int line = pixel / sizes.x.out;
    const AxisTaps<kTaps> x(sizes.x, pixel % sizes.x.out, sizes.depth);
    const AxisTaps<kTaps> y(sizes.y, line % sizes.y.out, sizes.depth * sizes.x.in);
    const AxisTaps<kTaps> z(sizes.z, line / sizes.y.out, sizes.depth * sizes.x.in * sizes.y.in);
    const auto in_row = [&](int first) { return x.Blend(first, [&](int at) { return input[at]; }); };
    const auto in_slice = [&](int first) { return y.Blend(first, in_row); };
    const int first = i / plane_out * kPlanesEach;
    const int end = first + Min(kPlanesEach, sizes.planes - first);
    for (int plane = first; plane < end; ++plane) {
      out.Set(plane * plane_out + position, z.Blend(plane * plane_in + position % sizes.depth, in_slice));
    }
  });
}

}  // namespace

void Run(const Interpolate::Attrs& attrs, const Interpolate::Inputs& in, Context& context) {
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < in.size_tensor.size(); ++i) sizes.push_back(IndexAt(in.size_tensor, i));
  std::vector<float> scales;
  for (int64_t i = 0; i < in.scale_tensor.size(); ++i) scales.push_back(FloatAt(in.scale_tensor, i));
  ResizePlan plan = PlanResize(attrs, in.x.shape, sizes, scales);
  const FloatOutput out = context.Output(Interpolate::kOut, plan.output_shape);
  if (in.x.size() == 0) return;
  if (plan.is_copy) {
    return Check(cudaMemcpyAsync(out.data, in.x.data, in.x.size() * SizeOf(in.x.dtype),
                                 cudaMemcpyDeviceToDevice, context.stream()));
  }
  const ResizeAxis one_cell{/*in=*/1, /*out=*/1, /*taps=*/1, /*step=*/0, false, false};
  plan.axes.insert(plan.axes.begin(), 3 - plan.axes.size(), one_cell);
  const ResizeGeometry geometry{static_cast<int>(plan.planes), static_cast<int>(plan.depth), plan.axes[0],
                                plan.axes[1], plan.axes[2]};
  const int taps = geometry.x.taps;
  if (taps == 1) return Resize<1>(context, geometry, Floats(in.x), out);
  if (taps == 2) return Resize<2>(context, geometry, Floats(in.x), out);
  Resize<4>(context, geometry, Floats(in.x), out);
}

}  // namespace detops::cuda
