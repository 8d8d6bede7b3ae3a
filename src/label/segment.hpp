#pragma once

#include "label/labeller.hpp"

namespace kpconv {

/// `Model::segment` for `points`, whose units and fields are those of `cloud`, if there is one.
std::vector<int32_t> codes_of(detail::ContextState& context, std::shared_ptr<const Network> network,
                              View<const double> points, const Cloud* cloud, const SegmentOptions& options);

}  // namespace kpconv
