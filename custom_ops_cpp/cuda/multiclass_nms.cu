// MulticlassNms, DecodeNms and MatrixNms. Each class of each image is a list, and then each image.
#include "core/polygons.h"
#include "cuda/execute.h"
#include "cuda/suppression.cuh"

namespace detops::cuda {
namespace {

// A source is a row of the op's boxes, counted through the whole batch.
struct ScoreTable {
  Floats scores;
  Rows rows;
  int classes;
  bool box_per_class;  // The scores are [rows, classes], and otherwise [images, classes, rows].

  __device__ int Source(int image, int label, int box) const {
    return box_per_class ? (rows.begin(image) + box) * classes + label : rows.begin(image) + box;
  }
  __device__ int BoxOfSource(int image, int source) const {
    return (box_per_class ? source / classes : source) - rows.begin(image);
  }
};

ScoreTable SharedBoxTable(const Tensor& scores) {
  return {Floats(scores), Rows::Even(scores.dim(0), scores.dim(2)), Dim(scores, 1), false};
}

struct Sources {
  Floats values;  // Boxes, polygons, or with `priors` their deltas.
  int coordinates = 4;
  Floats priors = {};
  int prior_count = 0;
  DeltaFactors factors = {};
  float offset = 0;

  // The box, decoded if need be, or a polygon's bounds.
  __device__ Box BoxAt(int source) const {
    if (coordinates > 4) {
      float points[kMaxPolygonCoordinates];
      Polygons{values, coordinates}.Load(source, points);
      return PolygonBounds(points, coordinates);
    }
    if (!priors.given()) return values.BoxAt(source);
    const int prior = source % prior_count;
    return Decode(priors.BoxAt(prior), factors.Of(prior), values.BoxAt(source), offset);
  }

  __device__ void Write(int source, const FloatOutput& out, int first) const {
    if (coordinates == 4) return out.SetFour(first, BoxAt(source));
    for (int i = 0; i < coordinates; ++i) out.Set(first + i, values[source * coordinates + i]);
  }
};

struct SelectionRules {
  uint32_t last_rank;
  int nms_top_k, keep_top_k, background_label;
  bool padded;

  template <class Attrs>
  static SelectionRules Of(const Attrs& attrs) {
    const auto limit = [](int k) { return k < 0 ? INT32_MAX : k; };
    return {LastRankAbove(attrs.score_threshold), limit(attrs.nms_top_k), limit(attrs.keep_top_k),
            attrs.background_label, attrs.padded};
  }
};

// The best candidates of each class, sorted. A key's index is its source.
CandidateBoxes BestOfEachClass(Context& context, const ScoreTable& table, const Sources& sources,
                               const SelectionRules& rules) {
  const Layout layout = Layout::Of(table.rows, table.classes);
  const Lists candidates = Collect(context, {layout}, layout, [=] __device__(int list, int box) {
    const int label = list % table.classes;
    const int source = table.Source(list / table.classes, label, box);
    const float score = table.scores[table.box_per_class ? source : list * table.rows.most + box];
    return label == rules.background_label ? kNoKey : KeyUpTo(rules.last_rank, score, source);
  });
  return WithBoxes(context, Sorted(context, candidates, rules.nms_top_k),
                   [=] __device__(int, uint64_t& key) { return sources.BoxAt(IndexOf(key)); });
}

// Joins the classes, and keeps the best. A key's index becomes label * boxes + box, so that a tie goes to the
// lower class.
Lists BestOfEachImage(Context& context, const ScoreTable& table, const Lists& of_class, int keep_top_k) {
  const Layout layout =
      Layout::Of(table.rows, 1, table.classes).Trimmed(int64_t{table.classes} * of_class.layout.longest);
  const Lists found = Collect(context, of_class, layout, [=] __device__(int list, int i) {
    const uint64_t key = of_class[list][i];
    if (key == kNoKey) return key;
    const int image = list / table.classes, label = list % table.classes;
    const int index = label * table.rows.size(image) + table.BoxOfSource(image, IndexOf(key));
    return Candidate::Of(Candidate{key}.rank(), index).key;
  });
  return Sorted(context, found, keep_top_k);
}

// The order of the output: by class, and then by score or, with a box per class, by row. Each key's index is
// a position in `best`.
Lists OrderByClass(Context& context, const ScoreTable& table, const Lists& best) {
  Lists order = NewLists(context, best.layout.Trimmed(best.layout.longest));
  order.sizes = best.sizes;
  ForEachItem(context, best, [=] __device__(int image, int i) {
    const int index = IndexOf(best[image][i]);
    order[image][i] = Candidate::Of(table.box_per_class ? index : index / table.rows.size(image), i).key;
  });
  return Sorted(context, order);
}

void WriteDetections(Context& context, const ScoreTable& table, const Sources& sources,
                     const SelectionRules& rules, const Lists& of_class, bool by_class) {
  const Lists best = BestOfEachImage(context, table, of_class, rules.keep_top_k);
  const Lists order = by_class ? OrderByClass(context, table, best) : Lists{};
  const int images = table.rows.images, width = 2 + sources.coordinates;
  int32_t* counts = context.Output<int32_t>(2, {images});
  ForEach(context, images, [=] __device__(int image) { counts[image] = best.size(image); });
  if (rules.padded) CheckedElementCount({int64_t{images} * rules.keep_top_k, width}, "detections");
  const Rows rows = rules.padded ? Rows::Even(images, rules.keep_top_k) : PackedRows(context, counts, images);
  const FloatOutput out = context.Output(0, {rows.total, width});
  int32_t* indices = context.Output<int32_t>(1, {rows.total, 1});
  ForEach(context, rows.total, [=] __device__(int row) {
    const int image = rows.ImageOf(row);
    const int i = row - rows.begin(image);
    if (i >= best.size(image)) {
      for (int k = 0; k < width; ++k) out.Set(row * width + k, k == 0 ? -1.0f : 0.0f);
      indices[row] = -1;
      return;
    }
    const uint64_t key = best[image][by_class ? IndexOf(order[image][i]) : i];
    const int boxes = table.rows.size(image);
    const int label = IndexOf(key) / boxes;
    const int source = table.Source(image, label, IndexOf(key) % boxes);
    indices[row] = source;
    out.Set(row * width, static_cast<float>(label));
    out.Set(row * width + 1, Candidate{key}.score());
    sources.Write(source, out, row * width + 2);
  });
}

template <class Attrs>
void DetectGreedily(const Attrs& attrs, const ScoreTable& table, const Sources& sources, Context& context) {
  const SelectionRules rules = SelectionRules::Of(attrs);
  // No class can have more than `keep_top_k` among the best of its image.
  GreedyRule rule{
      {attrs.nms_threshold, attrs.normalized ? 0.0f : 1.0f, false}, attrs.nms_eta, rules.keep_top_k};
  if (sources.coordinates > 4) rule.polygons = {sources.values, sources.coordinates};
  const CandidateBoxes kept =
      SuppressGreedily(context, BestOfEachClass(context, table, sources, rules), rule);
  WriteDetections(context, table, sources, rules, kept.lists, true);
}

}  // namespace

void Run(const MulticlassNms::Attrs& attrs, const MulticlassNms::Inputs& in, Context& context) {
  const ScoreTable table =
      in.scores.rank() == 3
          ? SharedBoxTable(in.scores)
          : ScoreTable{Floats(in.scores), RowsOf(context, in.boxes, in.counts), Dim(in.scores, 1), true};
  DetectGreedily(attrs, table, {Floats(in.boxes), Dim(in.boxes, 2)}, context);
}

void Run(const DecodeNms::Attrs& attrs, const DecodeNms::Inputs& in, Context& context) {
  const Sources sources{Floats(in.deltas),
                        4,
                        Floats(in.priors),
                        Dim(in.priors, 0),
                        DeltaFactors(in.prior_variances, attrs.variance),
                        attrs.box_normalized ? 0.0f : 1.0f};
  DetectGreedily(attrs, SharedBoxTable(in.scores), sources, context);
}

void Run(const MatrixNms::Attrs& attrs, const MatrixNms::Inputs& in, Context& context) {
  const ScoreTable table = SharedBoxTable(in.scores);
  const Sources sources{Floats(in.boxes)};
  const SelectionRules rules = SelectionRules::Of(attrs);
  const CandidateBoxes candidates = BestOfEachClass(context, table, sources, rules);
  DecayScores(
      context, candidates,
      {attrs.normalized ? 0.0f : 1.0f, attrs.gaussian_sigma, attrs.use_gaussian, attrs.post_threshold});
  WriteDetections(context, table, sources, rules, candidates.lists, false);
}

}  // namespace detops::cuda
