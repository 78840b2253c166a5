// The calls of NVIDIA's runtime that ONNX Runtime's CUDA provider needs answered, passed on to the emulation.
// tools/cuda_stubs.py builds this, with a function that does nothing for each other call.
#include <cuda_runtime.h>

#include <cstdlib>
#include <cstring>

// The emulation has C++ functions of the same names.
#define STUB(name, ...)                                                               \
  __attribute__((visibility("default"))) int Stub_##name(__VA_ARGS__) __asm__(#name); \
  int Stub_##name(__VA_ARGS__)

// The first fields of CUDA 13's cudaDeviceProp.
struct Properties {
  char name[256], identity[32];
  size_t memory, shared_bytes;
  int registers, warp;
  size_t pitch;
  int threads, block[3], grid[3];
  size_t constant_bytes;
  int major, minor;
  size_t alignments[2];
  int multiprocessors;
};

namespace {

constexpr int kInvalidDevice = 101, kVersion = 13000;
constexpr size_t kDeviceBytes = size_t{16} << 30;

// The emulation has no default stream, since our kernels must not use it.
cudaStream_t OrDefault(cudaStream_t stream) {
  static const cudaStream_t fallback = [] {
    cudaStream_t made;
    cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking);
    return made;
  }();
  return reinterpret_cast<uintptr_t>(stream) > reinterpret_cast<uintptr_t>(cudaStreamPerThread) ? stream
                                                                                                : fallback;
}

// The addresses tell the direction.
cudaError_t Copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  const bool to_device = emulation::IsOnDevice(to), from_device = emulation::IsOnDevice(from);
  if (!to_device && !from_device) {
    memmove(to, from, bytes);
    return cudaSuccess;
  }
  const cudaMemcpyKind direction = !to_device    ? cudaMemcpyDeviceToHost
                                   : from_device ? cudaMemcpyDeviceToDevice
                                                 : cudaMemcpyHostToDevice;
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, direction, OrDefault(stream));
  // A copy into memory that isn't pinned is done on return.
  return error || direction != cudaMemcpyDeviceToHost ? error : cudaStreamSynchronize(OrDefault(stream));
}

template <class T>
int Answer(T* place, T value) {
  *place = value;
  return 0;
}

}  // namespace

STUB(cudaGetDeviceCount, int* count) { return Answer(count, 1); }
STUB(cudaGetDevice, int* device) { return Answer(device, 0); }
STUB(cudaSetDevice, int device) { return device == 0 ? 0 : kInvalidDevice; }
STUB(cudaDriverGetVersion, int* version) { return Answer(version, kVersion); }
STUB(cudaRuntimeGetVersion, int* version) { return Answer(version, kVersion); }
STUB(cudaGetDeviceProperties, Properties* properties, int) {
  return Answer(properties, {"emulation",
                             "",
                             kDeviceBytes,
                             48 << 10,
                             1 << 16,
                             32,
                             0,
                             1024,
                             {1024, 1024, 64},
                             {INT32_MAX, 65535, 65535},
                             0,
                             8,
                             0,
                             {512, 32},
                             1});
}
STUB(cudaMemGetInfo, size_t* unused, size_t* total) { return Answer(unused, *total = kDeviceBytes); }

const char* ErrorText(int error) __asm__("cudaGetErrorString");
__attribute__((visibility("default"))) const char* ErrorText(int error) {
  return error == kInvalidDevice ? "invalid device ordinal"
                                 : cudaGetErrorString(static_cast<cudaError_t>(error));
}

STUB(cudaMalloc, void** data, size_t bytes) { return cudaMalloc(data, bytes); }
STUB(cudaFree, void* data) { return cudaFree(data); }
STUB(cudaMallocHost, void** data, size_t bytes) { return Answer(data, malloc(bytes)); }
STUB(cudaFreeHost, void* data) {
  free(data);
  return 0;
}
STUB(cudaMemcpyAsync, void* to, const void* from, size_t bytes, int, cudaStream_t stream) {
  return Copy(to, from, bytes, stream);
}
STUB(cudaMemcpy, void* to, const void* from, size_t bytes, int) {
  cudaDeviceSynchronize();
  const cudaError_t error = Copy(to, from, bytes, nullptr);
  return error ? error : cudaDeviceSynchronize();
}
STUB(cudaMemsetAsync, void* to, int value, size_t bytes, cudaStream_t stream) {
  return bytes == 0 ? cudaSuccess : cudaMemsetAsync(to, value, bytes, OrDefault(stream));
}

STUB(cudaStreamCreateWithFlags, cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithFlags(stream, flags);
}
STUB(cudaStreamDestroy, cudaStream_t stream) { return cudaStreamDestroy(stream); }
STUB(cudaStreamSynchronize, cudaStream_t stream) { return cudaStreamSynchronize(OrDefault(stream)); }
STUB(cudaDeviceSynchronize, void) { return cudaDeviceSynchronize(); }
// Waiting for all work is a way to wait for any event.
STUB(cudaEventSynchronize, void*) { return cudaDeviceSynchronize(); }
STUB(cudaStreamWaitEvent, cudaStream_t, void*, unsigned) { return cudaDeviceSynchronize(); }

STUB(cudaStreamIsCapturing, cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamIsCapturing(OrDefault(stream), status);
}
STUB(cudaStreamBeginCapture, cudaStream_t stream, int) {
  return cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
}
STUB(cudaStreamEndCapture, cudaStream_t stream, cudaGraph_t* graph) {
  return cudaStreamEndCapture(stream, graph);
}
STUB(cudaGraphInstantiate, cudaGraphExec_t* executable, cudaGraph_t graph) {
  return cudaGraphInstantiate(executable, graph, 0);
}
STUB(cudaGraphLaunch, cudaGraphExec_t executable, cudaStream_t stream) {
  return cudaGraphLaunch(executable, stream);
}
STUB(cudaGraphDestroy, cudaGraph_t graph) { return cudaGraphDestroy(graph); }
STUB(cudaGraphExecDestroy, cudaGraphExec_t executable) { return cudaGraphExecDestroy(executable); }
