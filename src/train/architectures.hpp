#pragma once

#include <kpconv/training.hpp>

#include "net/graph/network.hpp"

namespace kpconv {

/// A network with random weights. `model` gives its cell, input radius, features and classes. Its neighbour
/// limits are the options', else those of the architecture, else unknown.
Network new_network(const ModelInfo& model, const TrainingOptions& options);

}  // namespace kpconv
