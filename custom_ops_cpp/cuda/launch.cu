#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

struct TablePiece {
  uint32_t words[kThreads];
};

__global__ void StorePiece(TablePiece piece, uint32_t* to) { to[Thread()] = piece.words[Thread()]; }

}  // namespace

const void* UploadWords(Context& context, const void* data, size_t words) {
  uint32_t* table = context.Scratch<uint32_t>(words);
  for (size_t first = 0; first < words; first += kThreads) {
    const int count = static_cast<int>(std::min<size_t>(kThreads, words - first));
    TablePiece piece{};
    memcpy(piece.words, static_cast<const uint32_t*>(data) + first, count * sizeof(uint32_t));
    Launch(context, StorePiece, {1, count}, piece, table + first);
  }
  return table;
}

cudaError_t ProbeDevice() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, StorePiece);
}

}  // namespace detops::cuda
