/// `segment_cloud`: a job's rules for one cloud in memory.

#include <limits>

#include "label/feature_ranges.hpp"
#include "label/segment.hpp"
#include "survey/rules.hpp"

namespace kpconv {

FileReport segment_cloud(Context& context, const Model& model, Cloud& cloud,
                         const SurveyOptions& options) try {
  using namespace survey;
  detail::ContextState& state = state_of(context);
  std::shared_ptr<const Network> network = network_of(model);
  require(!options.segment.probabilities.present() && !options.segment.heights.present(),
          "the cloud gets its probabilities and heights as fields, through the survey's own options");
  Rules rules(state.threads, model.info(), options);
  check_labelling(state, *network, options.segment, options.height);
  if (rules.has_scores(cloud)) rules.keep_scores();
  PointRecords records = rules.records_of(cloud, 0);
  if (!options.segment.force) check_feature_ranges(model.info(), cloud);
  if (network->info.neighbor_limits.empty())
    network = with_estimated_limits(state, *network, Scan(cloud.points(), &cloud, {.features = {{"1"}}}));

  ScratchStore scratch({}, std::numeric_limits<size_t>::max());
  std::vector<ScratchStore::Item> results;
  label_records(
      state, network, std::move(records), options.segment, rules.extras(),
      [&](View<const int32_t> rows) {
        results.push_back(scratch.put(std::as_bytes(std::span(rows.data, rows.rows * rows.cols))));
      },
      [&](int64_t done) { state.report_progress(done, cloud.size()); });
  state.report_progress(cloud.size(), cloud.size());
  FileReport report{.status = FileStatus::labelled, .points = cloud.size()};
  rules.apply(cloud, results, report);
  return report;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while labelling {} points", cloud.size());
}

}  // namespace kpconv
