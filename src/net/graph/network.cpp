#include "net/graph/network.hpp"

#include <algorithm>

namespace kpconv {

int Network::find_node(std::string_view name) const {
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found == nodes.end() ? -1 : static_cast<int>(found - nodes.begin());
}

std::vector<int> Network::reader_counts(const std::vector<int>& results) const {
  std::vector<int> counts(nodes.size());
  for (const int result : results) ++counts[result];
  for (const Node& node : nodes) {
    for (const int input : node.inputs) ++counts[input];
  }
  return counts;
}

}  // namespace kpconv
