// Prints the objects in a binary PPM picture, with a model from `ort-detops export --preprocess`.
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr float kLowestScore = 0.5f;
constexpr int64_t kMaxSide = 32768;

// Stands in for a camera or an image library: uint8, height x width x 3, RGB.
Ort::Value ReadPixels(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int64_t width = 0, height = 0, white = 0;
  file >> magic;
  for (int64_t* number : {&width, &height, &white}) {
    while ((file >> std::ws).peek() == '#') file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    file >> *number;
  }
  if (magic != "P6" || white != 255 || width < 1 || height < 1 || width > kMaxSide || height > kMaxSide) {
    throw std::runtime_error(std::string(path) + " is missing, or is not an 8-bit binary PPM picture");
  }
  const int64_t shape[] = {height, width, 3};
  Ort::Value pixels = Ort::Value::CreateTensor<uint8_t>(Ort::AllocatorWithDefaultOptions(), shape, 3);
  if (!file.ignore().read(pixels.GetTensorMutableData<char>(), height * width * 3)) {
    throw std::runtime_error(std::string(path) + " is cut short");
  }
  return pixels;
}

// The output whose rows are class, score, x1, y1, x2, y2.
Ort::AllocatedStringPtr BoxesName(const Ort::Session& session) {
  for (size_t i = 0; i < session.GetOutputCount(); ++i) {
    const std::vector<int64_t> shape = session.GetOutputTypeInfo(i).GetTensorTypeAndShapeInfo().GetShape();
    if (shape.size() == 2 && shape[1] == 6) {
      return session.GetOutputNameAllocated(i, Ort::AllocatorWithDefaultOptions());
    }
  }
  throw std::runtime_error("the model has no output of boxes");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: detect MODEL.onnx PICTURE.ppm");
  Ort::Env env;
  Ort::SessionOptions options;
  options.RegisterCustomOpsLibrary(ORT_DETOPS_LIBRARY);
  Ort::Session session(env, argv[1], options);

  const Ort::Value pixels = ReadPixels(argv[2]);
  const Ort::AllocatedStringPtr boxes_name = BoxesName(session);
  const char *input = "pixels", *output = boxes_name.get();
  const std::vector<Ort::Value> results = session.Run(Ort::RunOptions(), &input, &pixels, 1, &output, 1);

  const float* row = results[0].GetTensorData<float>();
  for (int64_t left = results[0].GetTensorTypeAndShapeInfo().GetShape()[0]; left > 0; --left, row += 6) {
    if (row[0] < 0 || row[1] < kLowestScore) continue;
    std::printf("%.0f %.4f %.2f %.2f %.2f %.2f\n", row[0], row[1], row[2], row[3], row[4], row[5]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
