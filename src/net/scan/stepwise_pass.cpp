#include <algorithm>
#include <cmath>

#include "net/run/executor.hpp"
#include "net/scan/scan_pass.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

constexpr int64_t grain = 16384;

/// Its host memory is taken once, and the rest comes from the back end's pool.
class StepwisePass final : public ScanPass {
 public:
  explicit StepwisePass(const ScanPlan& plan)
      : plan_(plan),
        points_(plan.max_points, 3),
        features_(plan.max_points, std::ssize(plan.features)),
        winners_(plan.max_points, 1),
        labels_(plan.max_points, 1) {}

  void label(detail::ContextState& context, View<const float> scan, View<int32_t> labels) override {
    Backend& backend = context.backend();
    if (scan.rows == 0) return;
    read(context, scan);
    const Input<float> points(backend, first_rows(points_, scan.rows));
    const Input<float> features(backend, first_rows(features_, scan.rows));
    const std::array<int64_t, 2> raw_starts{0, scan.rows};
    std::array<int64_t, 2> starts{};
    const Cells cells = backend.sampling->group_cells(
        {{*points, raw_starts}, inverse_of_cell(plan_.network->info.cell), starts});
    if (cells.count > plan_.level_points[0]) refuse_crowded_level(plan_);
    auto centers = backend.allocate<float>(cells.count, 3);
    auto means = backend.allocate<float>(cells.count, features_.cols());
    backend.sampling->cell_means({cells, *points, centers});
    backend.sampling->cell_means({cells, *features, means});

    const View<int32_t> winners = first_rows(winners_, cells.count);
    const auto choose = [this, &winners, &backend](int /*node*/, View<const float> logits,
                                                   const Geometry& geometry) {
      for (int level = 1; level < std::ssize(plan_.level_points); ++level) {
        if (geometry.level(level).points.rows > plan_.level_points[level]) refuse_crowded_level(plan_);
      }
      write_output(backend, winners, [&](View<int32_t> out) { backend.indexing->argmax({logits, out}); });
    };
    if (cells.count > 0)
      Executor::of(context, plan_.network)
          .run({centers, starts}, means, plan_.network->info.neighbor_limits, std::cref(choose));
    if (std::any_of(winners.data, winners.data + winners.rows, [](int32_t winner) { return winner < 0; }))
      fail(ErrorCode::model_mismatch, "a value in the network is not finite for this scan; check its fields");

    const View<int32_t> found = first_rows(labels_, scan.rows);
    write_output(backend, found, [&](View<int32_t> out) { backend.sampling->cell_of_points({cells, out}); });
    for (int32_t& label : std::span(found.data, found.rows))
      label = label < 0 ? -1 : plan_.codes[winners(label)];
    backend.copy(bytes_of(found), bytes_of(labels));
  }

 private:
  template <class T>
  static View<T> first_rows(Array<T>& array, int64_t rows) {
    return {array.data(), rows, array.cols()};
  }

  /// As the typed kernel does.
  void read(detail::ContextState& context, View<const float> scan) {
    if (scan.memory == Memory::device) {
      if (downloaded_.size() == 0) downloaded_ = Array<float>(plan_.max_points, scan.cols);
      context.backend().copy(bytes_of(scan), bytes_of(first_rows(downloaded_, scan.rows)));
      scan = first_rows(downloaded_, scan.rows);
    }
    context.threads.parallel_for(scan.rows, grain, [&](Chunk chunk) {
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        float* value = features_.view().row(row);
        bool finite = true;
        for (const auto& [column, scale, offset] : plan_.features) {
          *value = column < 0 ? offset : scan(row, column) * scale + offset;
          finite = finite && std::isfinite(*value);
          ++value;
        }
        for (int axis = 0; axis < 3; ++axis) points_(row, axis) = finite ? scan(row, axis) : NAN;
      }
    });
  }

  const ScanPlan& plan_;
  Array<float> downloaded_;
  Array<float> points_;
  Array<float> features_;
  Array<int32_t> winners_;
  Array<int32_t> labels_;
};

}  // namespace

std::unique_ptr<ScanPass> make_stepwise_pass(const ScanPlan& plan) {
  return std::make_unique<StepwisePass>(plan);
}

}  // namespace kpconv
