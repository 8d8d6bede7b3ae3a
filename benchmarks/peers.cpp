#include "peers.hpp"

#include <benchmark/benchmark.h>
#include <cblas.h>
#include <nanoflann.hpp>

#include <algorithm>
#include <cmath>

#include <bit>
#include "core/fail.hpp"

namespace kpconv::bench {
namespace {

struct TreePoints {
  const float* coordinates;
  size_t count;

  size_t kdtree_get_point_count() const { return count; }
  float kdtree_get_pt(size_t index, size_t axis) const { return coordinates[3 * index + axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

using Tree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, TreePoints>, TreePoints,
                                                 3, uint32_t>;

}  // namespace

void nanoflann_search(const Threads& threads, View<const float> points, double radius, View<int32_t> table) {
  const TreePoints source{points.data, static_cast<size_t>(points.rows)};
  const Tree tree(3, source, nanoflann::KDTreeSingleIndexAdaptorParams(24));
  const float limit = static_cast<float>(radius) * static_cast<float>(radius);
  threads.parallel_for(points.rows, 512, [&](Chunk chunk) {
#if NANOFLANN_VERSION >= 0x150
    std::vector<nanoflann::ResultItem<uint32_t, float>> found;
    const nanoflann::SearchParameters sorted;
#else
    std::vector<std::pair<uint32_t, float>> found;
    const nanoflann::SearchParams sorted;
#endif
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      tree.radiusSearch(points.row(row), limit, found, sorted);
      for (int64_t h = 0; h < table.cols; ++h) {
        table(row, h) = h < std::ssize(found) ? static_cast<int32_t>(found[h].first) : -1;
      }
    }
  });
}

void nanoflann_nearest(const Threads& threads, View<const float> points, View<int32_t> table) {
  const TreePoints source{points.data, static_cast<size_t>(points.rows)};
  const Tree tree(3, source, nanoflann::KDTreeSingleIndexAdaptorParams(24));
  threads.parallel_for(points.rows, 512, [&](Chunk chunk) {
    std::vector<float> distances(table.cols);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      tree.knnSearch(points.row(row), table.cols, reinterpret_cast<uint32_t*>(table.row(row)),
                     distances.data());
    }
  });
}

void require_same_distances(const Workload& w, const Array<int32_t>& ours, const Array<int32_t>& theirs) {
  const auto distance = [&](int64_t row, int32_t j) {
    if (j < 0) return w.radius();
    return std::hypot<double>(w.whole(j, 0) - w.whole(row, 0), w.whole(j, 1) - w.whole(row, 1),
                              w.whole(j, 2) - w.whole(row, 2));
  };
  for (int64_t i = 0; i < ours.size(); ++i) {
    const int64_t row = i / ours.cols();
    const double own = distance(row, ours.data()[i]);
    require(std::abs(own - distance(row, theirs.data()[i])) <= 1e-6 * std::max(own, w.radius()),
            "nanoflann disagrees on row {} of the {}", row, w.name);
  }
}

Floor::Floor(std::vector<Product> products, int threads) : products_(std::move(products)) {
  openblas_set_num_threads(threads);
  int64_t left_size = 0;
  int64_t out_size = 0;
  for (const Product& product : products_) {
    weights_.push_back(random_matrix(product.depth, product.columns, 1));
    left_size = std::max(left_size, product.rows * product.depth);
    out_size = std::max(out_size, product.rows * product.columns);
  }
  left_ = ones(left_size);
  out_ = ones(out_size);
}

std::vector<Floor::Product> Floor::products_of(Context& context, const Network& network,
                                               View<const float> points) {
  std::vector<int64_t> level_sizes{points.rows};
  Array<float> level = context.to_host(points);
  for (size_t index = 1; index < network.cells.size(); ++index) {
    level = grid_subsample(context, level, network.cells[index]).points;
    level_sizes.push_back(level.rows());
  }
  const std::vector<NodeShape>& shapes = network.shapes;
  std::vector<Product> products;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Node& node = network.nodes[index];
    if (node.op != Op::convolution && node.op != Op::linear) continue;
    const int64_t depth = shapes[node.inputs[0]].channels * (node.op == Op::convolution ? kernel_size : 1);
    products.push_back({level_sizes[shapes[index].level], depth, shapes[index].channels});
  }
  return products;
}

double Floor::flops() const {
  double total = 0;
  for (const Product& product : products_)
    total += 2 * static_cast<double>(product.rows * product.depth * product.columns);
  return total;
}

void Floor::run() {
  for (size_t i = 0; i < products_.size(); ++i) {
    const auto rows = static_cast<int>(products_[i].rows);
    const auto depth = static_cast<int>(products_[i].depth);
    const auto columns = static_cast<int>(products_[i].columns);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, left_.data(), depth,
                weights_[i].data(), columns, 0, out_.data(), columns);
  }
}

Work floor_of(const Context& context, std::vector<Floor::Product> products) {
  const auto floor = std::make_shared<Floor>(std::move(products), context.threads());
  return {.run = [floor] { floor->run(); }, .flops = floor->flops(), .leaves_threads_spinning = true};
}

void multiply_and_add(int64_t steps) {
  // Twelve independent vectors hide the latency, and fit every processor's registers.
  using Vector = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
  Vector chains[12] = {};
  benchmark::DoNotOptimize(chains);
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * 0.5F + 1;
  }
  benchmark::DoNotOptimize(chains);
}

void read_through(const float* values, int64_t count) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits ^= std::bit_cast<uint32_t>(values[i]);
  benchmark::DoNotOptimize(bits);
}

}  // namespace kpconv::bench
