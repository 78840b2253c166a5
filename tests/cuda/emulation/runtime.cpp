// Memory, streams and graphs.
//
// Queued work runs only when the host waits for it, so a missing wait or a dead argument shows. Device memory
// is protected except while that work runs, so the host can't read it.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "device.h"

struct EmulatedGraph {
  std::vector<std::function<void()>> steps;
};

struct EmulatedEvent {
  std::shared_ptr<int> pending = std::make_shared<int>(0);
};

struct EmulatedStream {
  EmulatedGraph queue;
  EmulatedGraph* capture = nullptr;
};

namespace emulation {

int64_t emulated_waits = 0, emulated_launches = 0, emulated_blocks = 0, emulated_allocations = 0;

namespace {

constexpr size_t kAlignment = 256;

// The pages around an allocation.
struct Pages {
  char* start;
  size_t length, used;
};

std::mutex mutex;
// Never destroyed, since a session may outlive this library's destructors.
auto& allocations = *new std::map<const char*, Pages, std::greater<>>;
auto& streams = *new std::set<cudaStream_t>;

bool IsAllocated(const void* data, size_t bytes) {
  const char* first = static_cast<const char*>(data);
  const auto found = allocations.lower_bound(first);
  return found != allocations.end() && first + bytes <= found->first + found->second.used;
}

void RequireSide(bool on_device, const void* data, size_t bytes) {
  if (IsAllocated(data, bytes) != on_device) {
    Fail(on_device ? "a copy goes outside device memory" : "device memory is used as the host's");
  }
}

void Protect(int access) {
  for (const auto& [data, pages] : allocations) mprotect(pages.start, pages.length, access);
}

void Drain(cudaStream_t stream) {
  if (stream->queue.steps.empty()) return;
  Protect(PROT_READ | PROT_WRITE);
  for (const std::function<void()>& step : std::exchange(stream->queue.steps, {})) step();
  Protect(PROT_NONE);
}

EmulatedStream& Checked(cudaStream_t stream) {
  if (!streams.count(stream)) Fail("work goes to the default stream, or to one that is gone");
  return *stream;
}

cudaError_t Append(cudaStream_t stream, std::function<void()> step) {
  EmulatedGraph& target = Checked(stream).capture ? *stream->capture : stream->queue;
  target.steps.push_back(std::move(step));
  return cudaSuccess;
}

}  // namespace

bool IsOnDevice(const void* data) {
  const std::lock_guard lock(mutex);
  return IsAllocated(data, 1);
}

cudaError_t Queue(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (grid.y * grid.z * block.y * block.z != 1) Fail("only grids and blocks of one dimension are emulated");
  if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > kMaxThreads ||
      config.dynamicSmemBytes > kMaxSharedBytes) {
    return cudaErrorInvalidConfiguration;
  }
  const std::lock_guard lock(mutex);
  ++emulated_launches;
  emulated_blocks += grid.x;
  return Append(config.stream, [config, thread = std::move(thread)] { RunGrid(config, thread); });
}

}  // namespace emulation

using namespace emulation;

const char* cudaGetErrorString(cudaError_t error) {
  constexpr const char* kTexts[] = {"no error", "out of memory", "invalid configuration argument",
                                    "operation not permitted when stream is capturing", "device not ready"};
  return kTexts[error];
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const std::lock_guard lock(mutex);
  for (const cudaStream_t stream : streams) Drain(stream);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  const size_t page = getpagesize();
  const size_t length = (bytes / page + 3) * page;  // Rounded up, with a guard page on either side.
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return cudaErrorMemoryAllocation;
  char* first = static_cast<char*>(start) + page - kAlignment;
  ASAN_POISON_MEMORY_REGION(start, length);
  ASAN_UNPOISON_MEMORY_REGION(first, bytes);
  *data = memset(first, kJunk, bytes);
  mprotect(start, length, PROT_NONE);
  const std::lock_guard lock(mutex);
  allocations[first] = {static_cast<char*>(start), length, bytes};
  ++emulated_allocations;
  return cudaSuccess;
}

// As on a device, this waits for all work.
cudaError_t cudaFree(void* data) {
  if (!data) return cudaSuccess;
  const std::lock_guard lock(mutex);
  for (const cudaStream_t stream : streams) Drain(stream);
  const auto found = allocations.extract(static_cast<char*>(data));
  if (!found) Fail("memory is freed that is not allocated");
  --emulated_allocations;
  ASAN_UNPOISON_MEMORY_REGION(found.mapped().start, found.mapped().length);
  munmap(found.mapped().start, found.mapped().length);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  RequireSide(true, to, bytes);
  return Append(stream, [=] { memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  const std::lock_guard lock(mutex);
  RequireSide(kind != cudaMemcpyDeviceToHost, to, bytes);
  RequireSide(kind != cudaMemcpyHostToDevice, from, bytes);
  // A graph would keep the host's address, long after the memory is gone.
  if (kind != cudaMemcpyDeviceToDevice && Checked(stream).capture) return cudaErrorStreamCaptureUnsupported;
  if (kind != cudaMemcpyHostToDevice) return Append(stream, [=] { memcpy(to, from, bytes); });
  const char* first = static_cast<const char*>(from);
  return Append(stream,
                [=, staged = std::vector(first, first + bytes)] { memcpy(to, staged.data(), bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const std::lock_guard lock(mutex);
  *stream = new EmulatedStream;
  streams.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  Drain(&Checked(stream));
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  if (Checked(stream).capture) return cudaErrorStreamCaptureUnsupported;
  ++emulated_waits;
  Drain(stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new EmulatedEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  if (Checked(stream).capture) Fail("an event that a graph records can't be queried");
  ++*event->pending;
  return Append(stream, [pending = event->pending] { --*pending; });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const std::lock_guard lock(mutex);
  return *event->pending == 0 ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::lock_guard lock(mutex);
  for (const cudaStream_t stream : streams) {
    if (*event->pending > 0) Drain(stream);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  stream->capture = new EmulatedGraph;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  *executable = new EmulatedGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  for (const std::function<void()>& step : executable->steps) Append(stream, step);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
