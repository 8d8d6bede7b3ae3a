/// `Model`'s methods for a whole raw cloud in memory.

#include "pipeline/segment.hpp"

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

#include "ops/arguments.hpp"

namespace kpconv {

using detail::ContextState;

std::vector<int32_t> codes_of(ContextState& context, std::shared_ptr<const Network> network,
                              View<const double> points, const Cloud* cloud,
                              const SegmentOptions& options) try {
  const std::vector<ClassInfo> classes = network->info.classes;
  require(points.memory == Memory::host, "the points to label must be in host memory");
  check_matrix(context.backend(), points, "the points", any_size, 3);
  check_labelling(context, *network, options);
  if (options.probabilities.present()) {
    require(options.probabilities.memory == Memory::host, "the probabilities must be in host memory");
    check_matrix(context.backend(), options.probabilities, "the probabilities", points.rows,
                 std::ssize(classes));
  }
  const Scan scan(points, cloud, network->info);
  const Piece whole{&scan};
  if (network->info.neighbor_limits.empty()) {
    LimitEstimate estimate(*network);
    add_to_estimate(context, *network, whole, estimate);
    context.warn(estimate.warning("this input"));
    network = with_limits(*network, estimate);
  }

  int64_t reported = -1;
  const auto report = [&](int64_t done) {
    if (std::exchange(reported, done) != done) context.report_progress(done, scan.size());
  };
  report(0);
  std::vector<int32_t> codes(scan.size());
  const Labels labels{view_of(codes), options.probabilities};
  label(context, network, options, {&whole, 1}, {&labels, 1}, report);
  for (int32_t& code : codes) code = code < 0 ? -1 : classes[code].code;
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
