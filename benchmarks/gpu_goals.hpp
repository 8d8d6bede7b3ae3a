#pragma once

/// What scripts/gpu-report measures. Each result is checked before it is timed.

#include "suite.hpp"

namespace kpconv::bench {

/// Prints a line for each figure: its name, its milliseconds, and a remark.
void print_goals(Suite& suite, const std::filesystem::path& data);

/// Times every tile shape on a range of layers, and prints this card's rows of the tile table.
void print_tile_table(Suite& suite);

}  // namespace kpconv::bench
