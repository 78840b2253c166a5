// Winograd's transforms. Each is a formula for one line, applied down the columns and then along the rows.
//
// A line of filter taps is a polynomial, evaluated at a few points. The inputs are combined so that one
// product for each point, summed with the point's powers, gives the outputs.
#include "cpu/simd/epilogue.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

DETOPS_INLINE Floats AddTimes(Floats sum, float factor, Floats value) {
  return MultiplyAdd(Splat<Floats>(factor), value, sum);
}

// Two outputs, from the points 0, 1, -1 and infinity.
struct SmallTile {
  static constexpr TileSides kSides = SidesOf(Tiling::kSmall);

  static DETOPS_INLINE void Filter(const Floats* g, Floats* points) {
    points[0] = g[0];
    points[1] = (g[0] + g[2] + g[1]) * 0.5f;
    points[2] = (g[0] + g[2] - g[1]) * 0.5f;
    points[3] = g[2];
  }
  static DETOPS_INLINE void Input(const Floats* d, Floats* points) {
    points[0] = d[0] - d[2];
    points[1] = d[2] + d[1];
    points[2] = d[2] - d[1];
    points[3] = d[3] - d[1];
  }
  static DETOPS_INLINE void Output(const Floats* m, Floats* out) {
    out[0] = m[0] + m[1] + m[2];
    out[1] = m[1] - m[2] + m[3];
  }
};

// Four outputs, from the points 0, a, -a, b, -b and infinity. With a and b on either side of 1 no power is
// large, so less is lost to rounding than with 1 and 2.
struct LargeTile {
  static constexpr TileSides kSides = SidesOf(Tiling::kLarge);
  static constexpr float kA = 0.625f, kB = 1.5f, kA2 = kA * kA, kB2 = kB * kB;

  // Each value is divided by the product of its point's distances to the others.
  static DETOPS_INLINE void Filter(const Floats* g, Floats* points) {
    constexpr float kAtA = 2 * kA2 * (kA2 - kB2), kAtB = 2 * kB2 * (kB2 - kA2);
    const Floats even_a = AddTimes(g[0], kA2, g[2]), even_b = AddTimes(g[0], kB2, g[2]);
    points[0] = g[0] / (kA2 * kB2);
    points[1] = AddTimes(even_a, kA, g[1]) / kAtA;
    points[2] = AddTimes(even_a, -kA, g[1]) / kAtA;
    points[3] = AddTimes(even_b, kB, g[1]) / kAtB;
    points[4] = AddTimes(even_b, -kB, g[1]) / kAtB;
    points[5] = g[2];
  }
  static DETOPS_INLINE void Input(const Floats* d, Floats* points) {
    const Floats even_a = AddTimes(d[4], -kB2, d[2]), odd_a = AddTimes(d[3], -kB2, d[1]);
    const Floats even_b = AddTimes(d[4], -kA2, d[2]), odd_b = AddTimes(d[3], -kA2, d[1]);
    points[0] = AddTimes(AddTimes(d[4], -(kA2 + kB2), d[2]), kA2 * kB2, d[0]);
    points[1] = AddTimes(even_a, kA, odd_a);
    points[2] = AddTimes(even_a, -kA, odd_a);
    points[3] = AddTimes(even_b, kB, odd_b);
    points[4] = AddTimes(even_b, -kB, odd_b);
    points[5] = AddTimes(AddTimes(d[5], -(kA2 + kB2), d[3]), kA2 * kB2, d[1]);
  }
  static DETOPS_INLINE void Output(const Floats* m, Floats* out) {
    const Floats even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    out[0] = m[0] + even_a + even_b;
    out[1] = AddTimes(odd_a * kA, kB, odd_b);
    out[2] = AddTimes(even_a * kA2, kB2, even_b);
    out[3] = AddTimes(AddTimes(m[5], kA * kA2, odd_a), kB * kB2, odd_b);
  }
};

// Four outputs at a stride of 2. The even inputs meet only the outer taps, and go through the points 0, 1,
// -1, 1/2 and infinity. The odd inputs meet only the middle tap, and stay as they are.
struct StridedTile {
  static constexpr TileSides kSides = SidesOf(Tiling::kStrided);

  static DETOPS_INLINE void Filter(const Floats* g, Floats* points) {
    points[0] = g[0] * 2.0f;
    points[1] = g[0] + g[2];
    points[2] = (g[2] - g[0]) / 3.0f;
    points[3] = AddTimes(g[0], 0.5f, g[2]) / -0.375f;
    points[4] = g[2];
    points[5] = g[1];
  }
  static DETOPS_INLINE void Input(const Floats* d, Floats* points) {
    const Floats rise = d[6] - d[2];
    points[0] = AddTimes(rise, 0.5f, d[0] - d[4]);
    points[1] = AddTimes(d[6], 0.5f, d[4] - d[2]);
    points[2] = AddTimes(AddTimes(d[6], 0.5f, d[2]), -1.5f, d[4]);
    points[3] = rise;
    points[4] = AddTimes(d[8] - d[4], -0.5f, rise);
    DETOPS_UNROLL for (int i = 0; i < 4; ++i) points[5 + i] = d[2 * i + 1];
  }
  static DETOPS_INLINE void Output(const Floats* m, Floats* out) {
    const Floats even = m[1] + m[2], odd = m[1] - m[2];
    out[0] = m[0] + even + m[3] + m[5];
    out[1] = AddTimes(odd, 0.5f, m[3]) + m[6];
    out[2] = AddTimes(even, 0.25f, m[3]) + m[7];
    out[3] = AddTimes(odd, 0.125f, m[3]) + m[4] + m[8];
  }
};

template <class Visit>
DETOPS_INLINE void WithTile(Tiling tiling, const Visit& visit) {
  switch (tiling) {
    case Tiling::kSmall:
      return visit(SmallTile{});
    case Tiling::kLarge:
      return visit(LargeTile{});
    case Tiling::kStrided:
      return visit(StridedTile{});
  }
}

// From a square of side kFrom, whose cells `read(i)` gives row by row, to one of side kTo.
template <int kFrom, int kTo, void (*kLine)(const Floats*, Floats*), class Read, class Write>
DETOPS_INLINE void TransformSquare(const Read& read, const Write& write) {
  Floats rows[kTo][kFrom];
  DETOPS_UNROLL for (int x = 0; x < kFrom; ++x) {
    Floats column[kFrom], transformed[kTo];
    DETOPS_UNROLL for (int y = 0; y < kFrom; ++y) column[y] = read(y * kFrom + x);
    kLine(column, transformed);
    DETOPS_UNROLL for (int y = 0; y < kTo; ++y) rows[y][x] = transformed[y];
  }
  DETOPS_UNROLL for (int y = 0; y < kTo; ++y) {
    Floats transformed[kTo];
    kLine(rows[y], transformed);
    DETOPS_UNROLL for (int x = 0; x < kTo; ++x) write(y * kTo + x, transformed[x]);
  }
}

struct StoreEvery {
  float* to;
  size_t stride;
  DETOPS_INLINE void operator()(int cell, Floats value) const { Store(value, to + cell * stride); }
};

template <class Tile>
void FilterToPointsOf(const float* taps, size_t count, float* points) {
  for (size_t i = 0; i < count; i += kLanes) {
    const auto read = [&](int tap) { return Load(taps + tap * count + i); };
    TransformSquare<3, Tile::kSides.filter_points, Tile::Filter>(read, StoreEvery{points + i, count});
  }
}

template <class Tile>
void TileToPointsOf(const float* const* pixels, size_t channels, float* points, size_t point_stride) {
  size_t c = 0;
  for (; c + kLanes <= channels; c += kLanes) {
    const auto read = [&](int pixel) { return Load(pixels[pixel] + c); };
    TransformSquare<Tile::kSides.points, Tile::kSides.points, Tile::Input>(
        read, StoreEvery{points + c, point_stride});
  }
  if (c < channels) {
    const auto read = [&](int pixel) { return LoadUpTo(pixels[pixel] + c, channels - c); };
    TransformSquare<Tile::kSides.points, Tile::kSides.points, Tile::Input>(
        read, StoreEvery{points + c, point_stride});
  }
}

template <class Tile>
void PointsToTileOf(const float* points, size_t point_stride, size_t filters, size_t rows, size_t columns,
                    size_t map_width, const Epilogue& epilogue) {
  constexpr int kSide = Tile::kSides.outputs;
  for (size_t f = 0; f < filters; f += kLanes) {
    Floats sums[kSide * kSide];
    TransformSquare<Tile::kSides.points, kSide, Tile::Output>(
        [&](int point) { return Load(points + point * point_stride + f); },
        [&](int cell, Floats sum) { sums[cell] = sum; });
    if (rows == kSide && columns == kSide && f + kLanes <= filters) {
      Finish(sums, epilogue, [&](size_t i) { return Place{i / kSide * map_width + i % kSide, f, kLanes}; });
    } else {
      Floats copy[kSide * kSide];  // So that `sums` needs no address.
      DETOPS_UNROLL for (int i = 0; i < kSide * kSide; ++i) copy[i] = sums[i];
      FinishTile<kSide>(copy, {rows, columns, map_width}, f, filters - f, epilogue);
    }
  }
}

}  // namespace

void FilterToPoints(Tiling tiling, const float* taps, size_t count, float* points) {
  WithTile(tiling, [&](auto tile) { FilterToPointsOf<decltype(tile)>(taps, count, points); });
}

void TileToPoints(Tiling tiling, const float* const* pixels, size_t channels, float* points,
                  size_t point_stride) {
  WithTile(tiling,
           [&](auto tile) { TileToPointsOf<decltype(tile)>(pixels, channels, points, point_stride); });
}

void PointsToTile(Tiling tiling, const float* points, size_t point_stride, size_t filters, size_t rows,
                  size_t columns, size_t map_width, const Epilogue& epilogue) {
  WithTile(tiling, [&](auto tile) {
    PointsToTileOf<decltype(tile)>(points, point_stride, filters, rows, columns, map_width, epilogue);
  });
}

}  // namespace detops::cpu::DETOPS_ISA
