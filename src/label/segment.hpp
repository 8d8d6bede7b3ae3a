#pragma once

#include "label/buffers/round.hpp"

namespace kpconv {

/// Labels a cloud's records as a job on files would, with everything in memory. `take` gets rows of results.
void label_records(detail::ContextState& context, const std::shared_ptr<const Network>& network,
                   survey::PointRecords records, const SegmentOptions& options, survey::Extras extras,
                   const std::function<void(View<const int32_t>)>& take,
                   const std::function<void(int64_t)>& report);

/// Estimates them from the whole scan, and warns of that.
std::shared_ptr<const Network> with_estimated_limits(detail::ContextState& context, const Network& network,
                                                     const Scan& scan);

/// `Model::segment` for `points`, whose units and fields are those of `cloud`, if there is one.
std::vector<int32_t> codes_of(detail::ContextState& context, std::shared_ptr<const Network> network,
                              View<const double> points, const Cloud* cloud, const SegmentOptions& options);

}  // namespace kpconv
