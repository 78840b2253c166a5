// Loops that decode, encode and compare rows of boxes.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

DETOPS_INLINE BoxOf<Floats> BoxesAt(BoxRow row, size_t first, size_t count) {
  return row.repeats ? SplatBox(LoadBox(row.data)) : LoadBoxes(row.data + 4 * first, count - first);
}

// Scores are transposed in pieces of this many cells and classes, which fit the first-level cache.
constexpr size_t kYoloCells = 128;
constexpr size_t kYoloClasses = 2 * kBlock;

// Writes the boxes of `count` cells, and their confidences.
void DecodeYoloBoxes(const YoloDecoder& decoder, const YoloCells& cells, size_t first, size_t count,
                     Floats* confidences) {
  float columns[kYoloCells] = {}, rows[kYoloCells] = {};
  for (size_t i = 0, column = first % cells.width, row = first / cells.width; i < count; ++i) {
    columns[i] = static_cast<float>(static_cast<int>(column));
    rows[i] = static_cast<float>(static_cast<int>(row));
    if (++column == cells.width) {
      column = 0;
      ++row;
    }
  }
  for (size_t i = 0; i < count; i += kLanes) {
    const auto channel = [&](size_t k) {
      return LoadUpTo(cells.channels + k * cells.plane + first + i, count - i);
    };
    const Floats confidence =
        cells.iou ? decoder.Confidence(channel(kYoloObjectness), LoadUpTo(cells.iou + first + i, count - i))
                  : Sigmoid(channel(kYoloObjectness));
    confidences[i / kLanes] = confidence;
    const Ints low = confidence < decoder.conf_thresh;
    BoxOf<Floats> box{};
    if (BitsOf(~low)) {
      box = decoder.Decode(Load(columns + i), Load(rows + i),
                           BoxOf<Floats>{channel(0), channel(1), channel(2), channel(3)});
      box = {low ? Floats{} : box.x1, low ? Floats{} : box.y1, low ? Floats{} : box.x2,
             low ? Floats{} : box.y2};
    }
    StoreBoxes(box, cells.boxes + 4 * (first + i), count - i);
  }
}

DETOPS_INLINE void ScoreYoloClass(const float* logits, const Floats* confidences, float conf_thresh,
                                  size_t count, float* scores) {
  for (size_t i = 0; i < count; i += kLanes) {
    const Floats confidence = confidences[i / kLanes];
    const Ints low = confidence < conf_thresh;
    Floats score{};
    if (BitsOf(~low)) score = low ? Floats{} : confidence * Sigmoid(LoadUpTo(logits + i, count - i));
    Store(score, scores + i);
  }
}

}  // namespace

void DecodeBoxes(BoxRow priors, BoxRow factors, const float* deltas, size_t count, float offset, float cap,
                 float* out) {
  for (size_t i = 0; i < count; i += kLanes) {
    const BoxOf<Floats> delta = LoadBoxes(deltas + 4 * i, count - i);
    StoreBoxes(Decode(BoxesAt(priors, i, count), BoxesAt(factors, i, count), delta, offset, cap), out + 4 * i,
               count - i);
  }
}

void EncodeBoxes(BoxRow priors, BoxRow factors, const float* box, size_t count, float offset, float* out) {
  const BoxOf<Floats> target = SplatBox(LoadBox(box));
  for (size_t i = 0; i < count; i += kLanes) {
    StoreBoxes(Encode(BoxesAt(priors, i, count), BoxesAt(factors, i, count), target, offset), out + 4 * i,
               count - i);
  }
}

void Similarities(const float* box, const float* others, size_t count, float offset, float* out) {
  const BoxOf<Floats> a = SplatBox(LoadBox(box));
  const Floats area = SignedArea(a, offset);
  for (size_t i = 0; i < count; i += kLanes) {
    const BoxOf<Floats> b = LoadBoxes(others + 4 * i, count - i);
    StoreUpTo(ClampedIou(a, area, b, SignedArea(b, offset), offset, kSimilarityEpsilon), out + i, count - i);
  }
}

void DecodeYolo(const YoloDecoder& decoder, const YoloCells& cells, size_t begin, size_t end) {
  Floats confidences[kYoloCells / kLanes];
  alignas(64) float scores[(kYoloClasses + kBlock) * kYoloCells];
  for (size_t first = begin; first < end; first += kYoloCells) {
    const size_t count = Min(kYoloCells, end - first);
    DecodeYoloBoxes(decoder, cells, first, count, confidences);
    for (size_t label = 0, group; label < cells.classes; label += group) {
      // The last group takes along a remainder that is too thin to transpose in squares.
      group = cells.classes - label < kYoloClasses + kBlock ? cells.classes - label : kYoloClasses;
      for (size_t k = 0; k < group; ++k) {
        const float* logits = cells.channels + (kYoloFirstClass + label + k) * cells.plane + first;
        PrefetchToRead(logits + count, Min(kYoloCells, end - first - count));
        PrefetchToWrite(cells.scores + first * cells.classes + (label + k) * count, count);
        ScoreYoloClass(logits, confidences, decoder.conf_thresh, count, scores + k * kYoloCells);
      }
      Transpose(scores, kYoloCells, group, count, cells.scores + first * cells.classes + label,
                cells.classes);
    }
  }
}

}  // namespace detops::cpu::DETOPS_ISA
