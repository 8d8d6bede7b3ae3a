#pragma once

#include "net/graph/network.hpp"

namespace kpconv {

/// `from` with all its lengths scaled to the cell of `model`, and with that one's input radius and classes.
/// Other codes get a new head, in which those that `from` knew keep their weights.
Network continued_network(const Network& from, const ModelInfo& model);

bool same_codes(const std::vector<ClassInfo>& a, const std::vector<ClassInfo>& b);

}  // namespace kpconv
