/// `Model`'s methods for a whole raw cloud in memory.

#include "label/segment.hpp"

#include <bit>

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

#include "label/existing_classes.hpp"
#include "label/feature_ranges.hpp"
#include "label/tiles/spheres.hpp"
#include "ops/arguments.hpp"

namespace kpconv {

using detail::ContextState;

namespace {

/// Takes the way that files take, so that both get the same labels.
void label_in_squares(ContextState& context, const std::shared_ptr<const Network>& network,
                      View<const double> points, const Cloud* cloud, const SegmentOptions& options,
                      const Labels& labels, const std::function<void(int64_t)>& report) {
  using namespace survey;
  const Extras extras{labels.probabilities.cols, labels.heights.present()};
  for (int64_t row = 0; row < points.rows; ++row) {
    labels.classes(row) = -1;
    std::fill_n(labels.probabilities.row(row), labels.probabilities.cols, 0);
    if (extras.heights) labels.heights(row) = NAN;
  }
  const auto take = [&](View<const int32_t> results) {
    for (int64_t index = 0; index < results.rows; ++index) {
      const int32_t row = results(index, result_row);
      labels.classes(row) = results(index, result_class);
      for (int64_t column = 0; column < extras.probabilities; ++column)
        labels.probabilities(row, column) = std::bit_cast<float>(results(index, first_probability + column));
      if (extras.heights) labels.heights(row) = std::bit_cast<float>(results(index, results.cols - 1));
    }
  };
  label_records(context, network, {context.threads, network->info, points, cloud, {}, 0}, options, extras,
                take, report);
}

}  // namespace

void label_records(ContextState& context, const std::shared_ptr<const Network>& network,
                   survey::PointRecords records, const SegmentOptions& options, survey::Extras extras,
                   const std::function<void(View<const int32_t>)>& take,
                   const std::function<void(int64_t)>& report) {
  using namespace survey;
  // As large as a reader's, so that the same points decide whether a cloud suits the model.
  constexpr int64_t points_per_batch = 1 << 20;
  ScratchStore scratch({}, std::numeric_limits<size_t>::max());
  const TileStore store(context.threads, scratch, grid_of(*network, options, extras.heights), network->info);
  const double size = is_one_room(*network, records.room.rows()) ? HUGE_VAL : store.grid().size;
  TileBuffers buffers;
  for (int64_t first = 0; first < records.rows.rows; first += points_per_batch) {
    const View<const double> batch(records.rows.row(first),
                                   std::min(points_per_batch, records.rows.rows - first), records.rows.cols);
    if (first == 0) check_suitable(network->info, options, batch);
    store.add(
        batch, {}, size, [](const Place&) { return true; }, buffers);
  }
  records.room = {};
  report(0);
  int64_t done = 0;
  Round round(context, network, store, options, extras,
              {[](const Run& run) { return run.owned > 0; },
               [&](Source, View<const int32_t> results) {
                 take(results);
                 done += results.rows;
               },
               [&](int64_t more) { report(done + more); }});
  for (auto& [place, whole] : buffers)
    store.for_each_part(std::move(whole), [&](TileBuffer buffer) { round.add(std::move(buffer)); });
  round.finish();
}

std::shared_ptr<const Network> with_estimated_limits(ContextState& context, const Network& network,
                                                     const Scan& scan) {
  LimitEstimate estimate(network);
  add_to_estimate(context, network, {&scan}, estimate);
  context.warn(estimate.warning("this input"));
  return with_limits(network, estimate);
}

std::vector<int32_t> codes_of(ContextState& context, std::shared_ptr<const Network> network,
                              View<const double> points, const Cloud* cloud,
                              const SegmentOptions& options) try {
  const std::vector<ClassInfo> classes = network->info.classes;
  require(points.memory == Memory::host, "the points to label must be in host memory");
  check_matrix(context.backend(), points, "the points", any_size, 3);
  const bool heights = options.heights.present();
  check_labelling(context, *network, options, heights);
  if (heights) {
    require(options.heights.memory == Memory::host, "the heights must be in host memory");
    check_matrix(context.backend(), options.heights, "the heights", points.rows, 1);
  }
  if (options.probabilities.present()) {
    require(options.probabilities.memory == Memory::host, "the probabilities must be in host memory");
    check_matrix(context.backend(), options.probabilities, "the probabilities", points.rows,
                 std::ssize(classes));
  }
  const bool in_squares = needs_steps(network->info, heights);
  const Scan scan(points, cloud, in_squares ? ModelInfo{.features = {{"1"}}} : network->info);
  if (cloud != nullptr && !options.force) check_feature_ranges(network->info, *cloud);
  const Piece whole{&scan};
  if (network->info.neighbor_limits.empty()) network = with_estimated_limits(context, *network, scan);

  int64_t reported = -1;
  const auto report = [&](int64_t done) {
    if (std::exchange(reported, done) != done) context.report_progress(done, scan.size());
  };
  std::vector<int32_t> codes(scan.size());
  const Labels labels{view_of(codes), options.probabilities, options.heights};
  if (in_squares) {
    label_in_squares(context, network, points, cloud, options, labels, report);
  } else {
    report(0);
    label(context, network, options, {&whole, 1}, {&labels, 1}, report);
  }
  for (int32_t& code : codes) code = code < 0 ? -1 : classes[code].code;
  if (cloud != nullptr && !options.relabel_all) {
    std::ranges::transform(classes_of(*cloud), codes, codes.begin(), [&](int32_t existing, int32_t found) {
      return is_foreign_class(network->info, existing) ? existing : found;
    });
  }
  report(scan.size());
  return codes;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while labelling {} points", points.rows);
}

Model Model::calibrate(Context& context, const Cloud& cloud) const try {
  const Scan scan(cloud.points(), &cloud, {.features = {{"1"}}});
  LimitEstimate estimate(*network_);
  add_to_estimate(state_of(context), *network_, {&scan}, estimate);
  require(!estimate.empty(), "neighbour limits cannot be estimated from a cloud with no points");
  return Model(with_limits(*network_, estimate));
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while calibrating on {} points", cloud.size());
}

std::vector<int32_t> Model::segment(Context& context, const Cloud& cloud,
                                    const SegmentOptions& options) const {
  return codes_of(state_of(context), network_, cloud.points(), &cloud, options);
}

std::vector<int32_t> Model::segment(Context& context, View<const double> points,
                                    const SegmentOptions& options) const {
  return codes_of(state_of(context), network_, points, nullptr, options);
}

}  // namespace kpconv
