// The runtime's C API, and the boundary between its statuses and our exceptions.
#pragma once

#include <onnxruntime_c_api.h>

#include <string>

#include "core/error.h"

namespace detops::ort {

// That of ONNX Runtime 1.17, so that one build loads in every release since.
constexpr uint32_t kApiVersion = 17;

const OrtApi& Api();

inline void Check(OrtStatus* status) {
  if (!status) return;
  const std::string message = Api().GetErrorMessage(status);
  Api().ReleaseStatus(status);
  throw std::runtime_error(message);
}

inline bool Succeeded(OrtStatus* status) {
  if (status) Api().ReleaseStatus(status);
  return !status;
}

// Every callback from the runtime that can fail runs inside this.
template <class Body>
OrtStatus* Guarded(const char* subject, Body&& body) noexcept try {
  body();
  return nullptr;
} catch (const InvalidArgument& error) {
  return Api().CreateStatus(ORT_INVALID_ARGUMENT, Text(subject, ": ", error.what()).c_str());
} catch (const std::bad_alloc&) {
  return Api().CreateStatus(ORT_FAIL, Text(subject, ": out of memory").c_str());
} catch (const std::exception& error) {
  return Api().CreateStatus(ORT_FAIL, Text(subject, ": ", error.what()).c_str());
}

}  // namespace detops::ort
