#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

struct Parcel {
  uint32_t words[kThreads];
};

__global__ void Deliver(Parcel parcel, uint32_t* to) { to[Thread()] = parcel.words[Thread()]; }

}  // namespace

const void* UploadWords(Context& context, const void* data, size_t words) {
  uint32_t* table = context.Scratch<uint32_t>(words);
  for (size_t first = 0; first < words; first += kThreads) {
    const int count = static_cast<int>(std::min<size_t>(kThreads, words - first));
    Parcel parcel{};
    memcpy(parcel.words, static_cast<const uint32_t*>(data) + first, count * sizeof(uint32_t));
    Launch(context, Deliver, {1, count}, parcel, table + first);
  }
  return table;
}

cudaError_t ProbeDevice() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, Deliver);
}

}  // namespace detops::cuda
