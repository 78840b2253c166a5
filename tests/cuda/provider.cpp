// A plugin execution provider named CUDAExecutionProvider, with memory and streams from the emulation.
//
// It has no kernels but copies. With it, the CPU build of ONNX Runtime hands our ops to their CUDA
// registrations.
#include <cuda_runtime.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr const char* kName = "CUDAExecutionProvider";
constexpr uint32_t kNvidia = 0x10de;

const OrtApi* api;
const OrtEpApi* ep_api;
OrtMemoryInfo* device_memory;

void Must(OrtStatus* status) {
  if (status) {
    fprintf(stderr, "test provider: %s\n", api->GetErrorMessage(status));
    abort();
  }
}

// A zeroed table of callbacks, as the runtime's plugin interface has many.
template <class Table>
Table* NewTable() {
  auto* table = new Table{};
  table->ort_version_supported = ORT_API_VERSION;
  return table;
}

bool OnDevice(const OrtMemoryDevice* device) {
  return ep_api->MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_GPU;
}

// Without a stream, the copy is done on return. So is one to the host, as for any memory that isn't pinned.
void Copy(const OrtValue* from, OrtValue* to, void* given_stream) {
  const bool from_device = OnDevice(ep_api->Value_GetMemoryDevice(from));
  const bool to_device = OnDevice(ep_api->Value_GetMemoryDevice(to));
  size_t bytes;
  void *source, *target;
  Must(api->GetTensorSizeInBytes(from, &bytes));
  Must(api->GetTensorMutableData(const_cast<OrtValue*>(from), &source));
  Must(api->GetTensorMutableData(to, &target));
  auto stream = static_cast<cudaStream_t>(given_stream);
  if (!given_stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const cudaMemcpyKind kind = !to_device    ? cudaMemcpyDeviceToHost
                              : from_device ? cudaMemcpyDeviceToDevice
                                            : cudaMemcpyHostToDevice;
  cudaMemcpyAsync(target, source, bytes, kind, stream);
  if (!to_device) cudaStreamSynchronize(stream);
  if (!given_stream) cudaStreamDestroy(stream);
}

OrtStatus* ComputeCopy(OrtKernelImpl*, OrtKernelContext* context) noexcept {
  const OrtValue* from;
  OrtTensorTypeAndShapeInfo* info;
  size_t rank;
  Must(api->KernelContext_GetInput(context, 0, &from));
  Must(api->GetTensorTypeAndShape(from, &info));
  Must(api->GetDimensionsCount(info, &rank));
  std::vector<int64_t> shape(rank);
  Must(api->GetDimensions(info, shape.data(), rank));
  api->ReleaseTensorTypeAndShapeInfo(info);
  OrtValue* to;
  void* stream;
  Must(api->KernelContext_GetOutput(context, 0, shape.data(), rank, &to));
  Must(api->KernelContext_GetGPUComputeStream(context, &stream));
  Copy(from, to, stream);
  return nullptr;
}

OrtStatus* CreateCopyKernel(void*, const OrtKernelInfo*, OrtKernelImpl** kernel) {
  *kernel = NewTable<OrtKernelImpl>();
  (*kernel)->Compute = ComputeCopy;
  (*kernel)->Release = [](OrtKernelImpl* self) noexcept { delete self; };
  return nullptr;
}

OrtKernelRegistry* NewRegistry() {
  OrtKernelRegistry* registry;
  Must(ep_api->CreateKernelRegistry(&registry));
  for (const bool to_host : {false, true}) {
    OrtKernelDefBuilder* builder;
    Must(ep_api->CreateKernelDefBuilder(&builder));
    Must(ep_api->KernelDefBuilder_SetOperatorType(builder, to_host ? "MemcpyToHost" : "MemcpyFromHost"));
    Must(ep_api->KernelDefBuilder_SetDomain(builder, ""));
    Must(ep_api->KernelDefBuilder_SetSinceVersion(builder, 1, 1));
    Must(ep_api->KernelDefBuilder_SetExecutionProvider(builder, kName));
    Must(to_host ? ep_api->KernelDefBuilder_SetOutputMemType(builder, 0, OrtMemTypeCPUOutput)
                 : ep_api->KernelDefBuilder_SetInputMemType(builder, 0, OrtMemTypeCPUInput));
    OrtKernelDef* definition;
    Must(ep_api->KernelDefBuilder_Build(builder, &definition));
    Must(ep_api->KernelRegistry_AddKernel(registry, definition, CreateCopyKernel, nullptr));
    ep_api->ReleaseKernelDef(definition);
    ep_api->ReleaseKernelDefBuilder(builder);
  }
  return registry;
}

// Takes each node that has a kernel for this provider, as the real one does.
OrtStatus* GetCapability(OrtEp*, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
  size_t count;
  Must(api->Graph_GetNumNodes(graph, &count));
  std::vector<const OrtNode*> nodes(count);
  Must(api->Graph_GetNodes(graph, nodes.data(), count));
  for (const OrtNode* node : nodes) {
    const OrtKernelDef* kernel;
    Must(ep_api->EpGraphSupportInfo_LookUpKernel(support, node, &kernel));
    if (kernel) Must(ep_api->EpGraphSupportInfo_AddSingleNode(support, node));
  }
  return nullptr;
}

OrtStatus* CreateProvider(OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                          size_t, const OrtSessionOptions*, const OrtLogger*, OrtEp** provider) noexcept {
  *provider = NewTable<OrtEp>();
  (*provider)->GetName = [](const OrtEp*) noexcept { return kName; };
  (*provider)->GetCapability = GetCapability;
  (*provider)->GetKernelRegistry = [](OrtEp*, const OrtKernelRegistry** registry) noexcept -> OrtStatus* {
    static const OrtKernelRegistry* copies = NewRegistry();
    *registry = copies;
    return nullptr;
  };
  return nullptr;
}

struct Stream : OrtSyncStreamImpl {
  cudaStream_t handle;

  static OrtStatus* Wait(OrtSyncStreamImpl* self) noexcept {
    cudaStreamSynchronize(static_cast<Stream*>(self)->handle);
    return nullptr;
  }
};

struct Notification : OrtSyncNotificationImpl {
  OrtSyncStreamImpl* stream;

  static OrtStatus* Wait(OrtSyncNotificationImpl* self) noexcept {
    return Stream::Wait(static_cast<Notification*>(self)->stream);
  }
};

OrtStatus* CreateNotification(OrtSyncStreamImpl* stream, OrtSyncNotificationImpl** created) noexcept {
  Notification* notification = NewTable<Notification>();
  notification->stream = stream;
  notification->Activate = [](OrtSyncNotificationImpl*) noexcept -> OrtStatus* { return nullptr; };
  notification->WaitOnHost = Notification::Wait;
  notification->WaitOnDevice = [](OrtSyncNotificationImpl* self, OrtSyncStream*) noexcept {
    return Notification::Wait(self);
  };
  notification->Release = [](OrtSyncNotificationImpl* self) noexcept {
    delete static_cast<Notification*>(self);
  };
  *created = notification;
  return nullptr;
}

OrtStatus* CreateStream(OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                        OrtSyncStreamImpl** created) noexcept {
  Stream* stream = NewTable<Stream>();
  cudaStreamCreateWithFlags(&stream->handle, cudaStreamNonBlocking);
  stream->GetHandle = [](OrtSyncStreamImpl* self) noexcept -> void* {
    return static_cast<Stream*>(self)->handle;
  };
  stream->CreateNotification = CreateNotification;
  stream->Flush = stream->OnSessionRunEnd = Stream::Wait;
  stream->Release = [](OrtSyncStreamImpl* self) noexcept {
    cudaStreamDestroy(static_cast<Stream*>(self)->handle);
    delete static_cast<Stream*>(self);
  };
  *created = stream;
  return nullptr;
}

OrtStatus* CreateAllocator(OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                           OrtAllocator** created) noexcept {
  OrtAllocator* allocator = *created = new OrtAllocator{};
  allocator->version = ORT_API_VERSION;
  allocator->Alloc = [](OrtAllocator*, size_t bytes) {
    void* data = nullptr;
    cudaMalloc(&data, bytes);
    return data;
  };
  allocator->Free = [](OrtAllocator*, void* data) { cudaFree(data); };
  allocator->Info = [](const OrtAllocator*) -> const OrtMemoryInfo* { return device_memory; };
  return nullptr;
}

OrtStatus* CreateDataTransfer(OrtEpFactory*, OrtDataTransferImpl** created) noexcept {
  OrtDataTransferImpl* transfer = *created = NewTable<OrtDataTransferImpl>();
  transfer->CanCopy = [](const OrtDataTransferImpl*, const OrtMemoryDevice* from,
                         const OrtMemoryDevice* to) noexcept { return OnDevice(from) || OnDevice(to); };
  transfer->CopyTensors = [](OrtDataTransferImpl*, const OrtValue** from, OrtValue** to,
                             OrtSyncStream** streams, size_t count) noexcept -> OrtStatus* {
    for (size_t i = 0; i < count; ++i) {
      Copy(from[i], to[i], streams && streams[i] ? api->SyncStream_GetHandle(streams[i]) : nullptr);
    }
    return nullptr;
  };
  transfer->Release = [](OrtDataTransferImpl* self) noexcept { delete self; };
  return nullptr;
}

OrtStatus* GetSupportedDevices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware, size_t,
                               OrtEpDevice** devices, size_t, size_t* count) noexcept {
  Must(ep_api->CreateEpDevice(factory, hardware[0], nullptr, nullptr, devices));
  *count = 1;
  return ep_api->EpDevice_AddAllocatorInfo(devices[0], device_memory);
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" OrtStatus* CreateEpFactories(const char*, const OrtApiBase* base, const OrtLogger*,
                                        OrtEpFactory** factories, size_t, size_t* count) {
  api = base->GetApi(ORT_API_VERSION);
  ep_api = api->GetEpApi();
  OrtEpFactory* factory = *factories = NewTable<OrtEpFactory>();
  *count = 1;
  factory->GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "ort-detops"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return kNvidia; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return "1.0.0"; };
  factory->GetSupportedDevices = GetSupportedDevices;
  factory->CreateEp = CreateProvider;
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete provider; };
  factory->CreateAllocator = CreateAllocator;
  factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept { delete allocator; };
  factory->CreateDataTransfer = CreateDataTransfer;
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return true; };
  factory->CreateSyncStreamForDevice = CreateStream;
  return api->CreateMemoryInfo_V2("Cuda", OrtMemoryInfoDeviceType_GPU, kNvidia, 0,
                                  OrtDeviceMemoryType_DEFAULT, 0, OrtDeviceAllocator, &device_memory);
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

#pragma GCC visibility pop
