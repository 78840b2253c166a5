// MulticlassNms, DecodeNms and MatrixNms.
#include "core/indices.h"
#include "cpu/delta_factors.h"
#include "cpu/execute.h"
#include "cpu/selection.h"
#include "cpu/suppressors.h"

namespace detops::cpu {
namespace {

struct Detection {
  uint32_t label;
  float score;
  int64_t source;  // The row of the op's boxes, counted through the whole batch.
};
using Detections = std::vector<Detection>;

enum class RowOrder { kScore, kClassThenScore, kClassThenBox };

// One image's scores as [classes, boxes], and where the box of each lies.
struct ScoreTable {
  const float* scores;
  int64_t classes, boxes;
  int64_t first_source, source_per_box, source_per_class;

  int64_t Source(int64_t label, int64_t box) const {
    return first_source + box * source_per_box + label * source_per_class;
  }
};

ScoreTable SharedBoxTable(const Tensor& scores, int64_t image) {
  const int64_t classes = scores.dim(1), boxes = scores.dim(2);
  return {scores.floats() + image * classes * boxes, classes, boxes, image * boxes, 1, 0};
}

template <class Attrs>
SelectionRules RulesOf(const Attrs& attrs) {
  return {attrs.score_threshold, attrs.nms_top_k, attrs.keep_top_k, attrs.background_label};
}

template <class Attrs>
OverlapRule OverlapOf(const Attrs& attrs) {
  return {attrs.nms_threshold, attrs.normalized ? 0.0f : 1.0f, false};
}

// One image's detections. Each class gets a copy of `filter`, and calls it as `filter(source, score)`.
template <class Filter>
Detections Detect(const ScoreTable& table, const SelectionRules& rules, RowOrder order, const Filter& filter,
                  Context& context) {
  const auto make_filter = [&](int64_t label) {
    return [&table, label, own = filter](int64_t box, float score) mutable {
      return own(table.Source(label, box), score);
    };
  };
  const std::vector<Candidate> found =
      Selection(table.scores, table.classes, table.boxes, rules, make_filter, context).Detections();
  const uint32_t boxes = static_cast<uint32_t>(table.boxes);
  std::vector<std::pair<uint32_t, Candidate>> rows;
  rows.reserve(found.size());
  const auto sorts_first_by = [&](Candidate item) -> uint32_t {
    if (order == RowOrder::kScore) return 0;
    return order == RowOrder::kClassThenScore ? item.index() / boxes : item.index();
  };
  for (const Candidate item : found) rows.emplace_back(sorts_first_by(item), item);
  if (!std::is_sorted(rows.begin(), rows.end())) std::sort(rows.begin(), rows.end());
  Detections detections;
  detections.reserve(rows.size());
  for (const auto& [group, item] : rows) {
    const uint32_t label = item.index() / boxes;
    detections.push_back({label, item.score(), table.Source(label, item.index() % boxes)});
  }
  return detections;
}

template <class Suppressor, class BoxAt>
auto GreedyFilter(Suppressor suppressor, BoxAt box_at) {
  return [=](int64_t source, float score) mutable {
    return suppressor.Offer(box_at(source)) ? std::optional(score) : std::nullopt;
  };
}

// Writes the outputs for a whole batch. `detect(image)` finds an image's detections, and `write_box(source,
// to)` writes one's coordinates.
template <class Attrs, class DetectImage, class WriteBox>
void DetectAll(const Attrs& attrs, int64_t images, int64_t coordinates, const DetectImage& detect,
               const WriteBox& write_box, Context& context) {
  std::vector<Detections> found(images);
  context.ParallelFor(images, [&](int64_t image) { found[image] = detect(image); });
  const auto rows_for = [&](const Detections& detections) {
    return attrs.padded ? attrs.keep_top_k : static_cast<int64_t>(detections.size());
  };
  int64_t total = 0;
  for (const Detections& detections : found) total += rows_for(detections);
  float* row = context.Output(0, {total, 2 + coordinates});
  int32_t* index = context.Output<int32_t>(1, {total, 1});
  int32_t* count = context.Output<int32_t>(2, {images});
  for (const Detections& detections : found) {
    *count++ = static_cast<int32_t>(detections.size());
    for (const Detection& detection : detections) {
      row[0] = static_cast<float>(detection.label);
      row[1] = detection.score;
      write_box(detection.source, row + 2);
      row += 2 + coordinates;
      *index++ = static_cast<int32_t>(detection.source);
    }
    for (int64_t i = detections.size(); i < rows_for(detections); ++i) {
      *row = -1;
      row = std::fill_n(row + 1, 1 + coordinates, 0.0f);
      *index++ = -1;
    }
  }
}

}  // namespace

void Run(const MulticlassNms::Attrs& attrs, const MulticlassNms::Inputs& in, Context& context) {
  const int coordinates = static_cast<int>(in.boxes.dim(2));
  const auto points_at = [&](int64_t source) { return in.boxes.floats() + source * coordinates; };
  const auto write_box = [&](int64_t source, float* to) { std::copy_n(points_at(source), coordinates, to); };
  const auto detect = [&](const ScoreTable& table, RowOrder order) {
    if (coordinates > 4) {
      const PolygonSuppressor suppressor(OverlapOf(attrs), attrs.nms_eta, coordinates);
      return Detect(table, RulesOf(attrs), order, GreedyFilter(suppressor, points_at), context);
    }
    const auto box_at = [&](int64_t source) { return LoadBox(points_at(source)); };
    return Detect(table, RulesOf(attrs), order,
                  GreedyFilter(GreedySuppressor(OverlapOf(attrs), attrs.nms_eta), box_at), context);
  };
  if (in.scores.rank() == 3) {
    const auto detect_shared = [&](int64_t image) {
      return detect(SharedBoxTable(in.scores, image), RowOrder::kClassThenScore);
    };
    return DetectAll(attrs, in.scores.dim(0), coordinates, detect_shared, write_box, context);
  }
  const Ragged rows(in.boxes, in.counts);
  const auto detect_per_class = [&](int64_t image) {
    const int64_t classes = in.scores.dim(1);
    const int64_t boxes = rows.size(image);
    const int64_t first = rows.begin(image) * classes;
    const Buffer<float> scores(classes * boxes);
    if (classes * boxes > 0) {
      Simd().Transpose(in.scores.floats() + first, classes, boxes, classes, scores.data(), boxes);
    }
    return detect({scores.data(), classes, boxes, first, classes, 1}, RowOrder::kClassThenBox);
  };
  DetectAll(attrs, rows.images(), coordinates, detect_per_class, write_box, context);
}

void Run(const DecodeNms::Attrs& attrs, const DecodeNms::Inputs& in, Context& context) {
  const DeltaFactors factors(in.prior_variances, attrs.variance);
  const auto box_at = [&](int64_t source) {
    const int64_t prior = source % in.priors.dim(0);
    return Decode(LoadBox(in.priors.floats() + 4 * prior), LoadBox(factors.Of(prior)),
                  LoadBox(in.deltas.floats() + 4 * source), attrs.box_normalized ? 0 : 1);
  };
  const auto filter = GreedyFilter(GreedySuppressor(OverlapOf(attrs), attrs.nms_eta), box_at);
  const auto detect = [&](int64_t image) {
    return Detect(SharedBoxTable(in.scores, image), RulesOf(attrs), RowOrder::kClassThenScore, filter,
                  context);
  };
  DetectAll(
      attrs, in.scores.dim(0), 4, detect, [&](int64_t source, float* to) { StoreBox(box_at(source), to); },
      context);
}

void Run(const MatrixNms::Attrs& attrs, const MatrixNms::Inputs& in, Context& context) {
  const auto box_at = [&](int64_t source) { return LoadBox(in.boxes.floats() + 4 * source); };
  const MatrixRule rule{attrs.normalized ? 0.0f : 1.0f, attrs.gaussian_sigma, attrs.use_gaussian};
  const auto filter = [&, suppressor = MatrixSuppressor(rule)](int64_t source, float score) mutable {
    const float decayed = suppressor.Offer(box_at(source)) * score;
    return decayed > attrs.post_threshold ? std::optional(decayed) : std::nullopt;
  };
  SelectionRules rules = RulesOf(attrs);
  rules.scores_can_rise = attrs.score_threshold < 0;  // Decay moves a negative score up.
  const auto detect = [&](int64_t image) {
    return Detect(SharedBoxTable(in.scores, image), rules, RowOrder::kScore, filter, context);
  };
  DetectAll(
      attrs, in.scores.dim(0), 4, detect, [&](int64_t source, float* to) { StoreBox(box_at(source), to); },
      context);
}

}  // namespace detops::cpu
