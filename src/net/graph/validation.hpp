#pragma once

#include "net/graph/network.hpp"

namespace kpconv {

/// Checks everything that running the network relies on, and sets what follows from the rest: the shapes, and
/// in `info` the cell, the levels and the weight count. Throws `invalid_argument`, naming the node, tensor or
/// setting.
void complete_network(Network& network);

}  // namespace kpconv
