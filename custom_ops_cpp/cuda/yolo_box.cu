// YoloBox. A block takes kWarp cells of one anchor, and transposes their scores through shared memory, so
// that both reads and writes are coalesced.
#include "core/limits.h"
#include "core/yolo.h"
#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

using ScoreTile = float[kWarp][kWarp + 1];  // The spare column avoids bank conflicts.

struct YoloHead {
  Floats x;
  Indices image_size;
  int channels, width, plane, anchors, classes;
  bool iou_aware;
  YoloDecoder decoder;  // Without the sizes of the anchor and the image.
  int anchor_sides[kMaxListLength];
};

__global__ void DecodeYolo(YoloHead head, FloatOutput boxes, FloatOutput scores) {
  ScoreTile& tile = Shared<ScoreTile>();
  const int plane = head.plane;
  const int tiles = static_cast<int>(CeilDiv(plane, kWarp));
  const int warp = Thread() / kWarp;
  const int map = Block() / tiles;
  const int image = map / head.anchors;
  const int anchor = map % head.anchors;
  const int first = Block() % tiles * kWarp;
  const int cells = Min(kWarp, plane - first);
  const int cell = first + Min(Lane(), cells - 1);
  const int start = image * head.channels * plane + cell;
  const int at =
      start + ((head.iou_aware ? head.anchors : 0) + anchor * (kYoloFirstClass + head.classes)) * plane;

  YoloDecoder decoder = head.decoder;
  const float objectness = head.x[at + kYoloObjectness * plane];
  const float confidence =
      head.iou_aware ? decoder.Confidence(objectness, head.x[start + anchor * plane]) : Sigmoid(objectness);
  const bool low = confidence < decoder.conf_thresh;
  if (Thread() < cells) {
    decoder.x.anchor = static_cast<float>(head.anchor_sides[2 * anchor]);
    decoder.y.anchor = static_cast<float>(head.anchor_sides[2 * anchor + 1]);
    decoder.x.image = static_cast<float>(head.image_size[2 * image + 1]);
    decoder.y.image = static_cast<float>(head.image_size[2 * image]);
    const float column = static_cast<float>(cell % head.width);
    const float row = static_cast<float>(cell / head.width);
    boxes.SetBox(map * plane + cell, low ? Box{} : decoder.Decode(column, row, head.x.Strided(at, plane)));
  }

  for (int label = 0, labels; label < head.classes; label += labels) {
    labels = Min(kWarp, head.classes - label);
    for (int k = warp; k < labels; k += kThreads / kWarp) {
      tile[k][Lane()] = low ? 0 : confidence * Sigmoid(head.x[at + (kYoloFirstClass + label + k) * plane]);
    }
    __syncthreads();
    for (int k = warp; k < cells && Lane() < labels; k += kThreads / kWarp) {
      scores.Set((map * plane + first + k) * head.classes + label + Lane(), tile[Lane()][k]);
    }
    __syncthreads();
  }
}

}  // namespace

void Run(const YoloBox::Attrs& attrs, const YoloBox::Inputs& in, Context& context) {
  const int64_t images = in.x.dim(0);
  const int height = Dim(in.x, 2);
  const int width = Dim(in.x, 3);
  const int plane = height * width;
  const int anchors = static_cast<int>(attrs.anchors.size() / 2);
  const FloatOutput boxes = context.Output(YoloBox::kBoxes, {images, anchors * plane, 4});
  const FloatOutput scores = context.Output(YoloBox::kScores, {images, anchors * plane, attrs.class_num});
  const auto axis = [&](int64_t cells) {
    return YoloAxis{static_cast<float>(cells), 0, 0, static_cast<float>(cells * attrs.downsample_ratio)};
  };
  const YoloDecoder decoder{axis(width),       axis(height),   attrs.scale_x_y, attrs.iou_aware_factor,
                            attrs.conf_thresh, attrs.clip_bbox};
  YoloHead head{Floats(in.x), Indices(in.image_size), Dim(in.x, 1),    width,   plane,
                anchors,      attrs.class_num,        attrs.iou_aware, decoder, {}};
  std::copy(attrs.anchors.begin(), attrs.anchors.end(), head.anchor_sides);
  Launch(context, DecodeYolo, {images * anchors * CeilDiv(plane, kWarp), kThreads, sizeof(ScoreTile)}, head,
         boxes, scores);
}

}  // namespace detops::cuda
