#include <algorithm>

#include "net/run/executor.hpp"
#include "net/scan/scan_pass.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

View<float> columns_of(Array<float>& matrix, int64_t first, int64_t count) {
  return {matrix.data() + first, matrix.rows(), count, matrix.cols(), matrix.memory()};
}

class RecordedScanPass final : public ScanPass {
 public:
  RecordedScanPass(Backend& backend, const ScanPlan& plan, std::unique_ptr<Executor> executor)
      : plan_(plan),
        executor_(std::move(executor)),
        host_scan_(backend.allocate<float>(plan.max_points, plan.columns)),
        raw_(backend.allocate<float>(plan.max_points, 3 + std::ssize(plan.features))),
        cells_(backend.allocate<float>(plan.level_points[0], raw_.cols())),
        logits_(backend.allocate<float>(cells_.rows(), std::ssize(plan.codes))),
        cell_of_points_(backend.allocate<int32_t>(plan.max_points)),
        codes_(upload(backend, view_of(plan.codes))),
        counts_(backend.allocate<int32_t>(2)),
        results_(backend.allocate<int32_t>(1 + plan.max_points)),
        host_results_(results_.size()) {
    const auto middle = [&] {
      const std::array<int64_t, 2> raw_starts{0, raw_.rows()};
      const std::array<int64_t, 2> starts{0, cells_.rows()};
      int32_t* const cell_count = counts_.data() + 1;
      backend.typed->subsample({{columns_of(raw_, 0, 3), raw_starts, {counts_.data()}},
                                inverse_of_cell(plan.network->info.cell),
                                raw_,
                                cells_,
                                cell_count,
                                status(),
                                cell_of_points_.data()});
      executor_->run(
          {columns_of(cells_, 0, 3), starts, {cell_count, std::min(cells_.rows(), plan.max_points / 2)}},
          columns_of(cells_, 3, raw_.cols() - 3), plan.network->info.neighbor_limits, logits_,
          {plan.level_points, status()});
    };
    recorded_ = backend.typed->record(first({}), middle, last({}));

    // This pins the memory that transfers of the largest scan go through.
    const std::vector<float> largest(plan.max_points * (plan.columns + 1));
    backend.copy(bytes_of(View<const float>(largest.data(), plan.max_points, plan.columns, plan.columns + 1)),
                 bytes_of(host_scan_.view()));
    fetch_results(backend, 0);
  }

  void label(detail::ContextState& context, View<const float> scan, View<int32_t> labels) override {
    Backend& backend = context.backend();
    require((scan.memory == Memory::device && labels.memory == Memory::device) || !backend.typed->capturing(),
            "while the stream is captured, the scan and the labels must be on the device");
    if (scan.memory == Memory::host) {
      const View<float> copy(host_scan_.data(), scan.rows, scan.cols, Memory::device);
      backend.copy(bytes_of(scan), bytes_of(copy));
      scan = copy;
    }
    if (labels.memory == Memory::device) return recorded_->run(first(scan), last(labels));
    recorded_->run(first(scan), last({results_.data() + 1, labels.rows, 1, Memory::device}));
    fetch_results(backend, labels.rows);
    copy_on_host(bytes_of(View<const int32_t>(host_results_.data() + 1, labels.rows, 1)), bytes_of(labels));
  }

  void check(detail::ContextState& context) override { fetch_results(context.backend(), 0); }

 private:
  int32_t* status() { return results_.data(); }
  ReadScanArgs first(View<const float> scan) {
    return {scan, plan_.features, raw_, counts_.data(), status()};
  }
  WriteLabelsArgs last(View<int32_t> labels) {
    return {logits_, cell_of_points_.data(), codes_.data(), status(), labels};
  }

  void fetch_results(Backend& backend, int64_t labels) {
    backend.copy(bytes_of(View<const int32_t>(results_.data(), 1 + labels, 1, Memory::device)),
                 bytes_of(View<int32_t>(host_results_.data(), 1 + labels, 1)));
    if ((host_results_[0] & pass_over_capacity) != 0) refuse_crowded_level(plan_);
    if (host_results_[0] == 0) return;
    fail(ErrorCode::model_mismatch, "a value in the network is not finite for this scan; check its fields{}",
         executor_->is_half() ? ", or use the precision 'standard', since float16 ends at 65,504" : "");
  }

  const ScanPlan& plan_;
  std::unique_ptr<Executor> executor_;  ///< The launches read its weights.
  Array<float> host_scan_;              ///< The device's copy of one.
  Array<float> raw_;
  Array<float> cells_;
  Array<float> logits_;
  Array<int32_t> cell_of_points_;
  Array<int32_t> codes_;
  Array<int32_t> counts_;   ///< Of the points and of the cells.
  Array<int32_t> results_;  ///< The status, and then labels for the host, so that one transfer brings both.
  std::vector<int32_t> host_results_;
  std::unique_ptr<RecordedPass> recorded_;
};

}  // namespace

std::unique_ptr<ScanPass> record_scan_pass(detail::ContextState& context, const ScanPlan& plan) {
  Backend& backend = context.backend();
  if (plan.max_points > max_typed_scan_points || std::ssize(plan.features) > max_typed_scan_features ||
      !backend.has_typed_kernels(ElementType::float32))
    return nullptr;
  auto executor = std::make_unique<Executor>(backend, *plan.network, std::vector{plan.network->last_node()});
  if (!executor->can_record(plan.network->info.neighbor_limits)) return nullptr;
  executor->follow_precision(context);
  try {
    return std::make_unique<RecordedScanPass>(backend, plan, std::move(executor));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(ErrorCode::out_of_memory, "{}; lower numbers in level_points need less", error.what());
  }
}

}  // namespace kpconv
