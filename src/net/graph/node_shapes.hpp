#pragma once

/// Each operator's rule for its inputs, its tensors and the shape of its result.

#include "core/fail.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

/// A node's shape, and what decided its width. When two widths disagree either may be the wrong one, so an
/// error names both.
struct NodeOutput : NodeShape {
  std::string width_source;

  std::string describe() const { return fmt::format("{} channels from {}", channels, width_source); }
};

/// `earlier` has the nodes before this one. Throws `invalid_argument`, naming the node or tensor.
NodeOutput output_of(const Network& network, const Node& node, const std::vector<NodeOutput>& earlier);

/// Lengths are squared and inverted in float.
void check_length(double length, std::string_view what);

}  // namespace kpconv
