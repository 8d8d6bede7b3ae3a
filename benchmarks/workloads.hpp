#pragma once

/// The scans, and what the benchmarks derive from them.

#include <filesystem>
#include <string>
#include <vector>

#include <kpconv/kpconv.hpp>

#include "net/graph/network.hpp"

namespace kpconv::bench {

constexpr int64_t crop_size = 30'000;
constexpr int64_t kernel_size = 15;

struct Workload {
  std::string name;
  double cell = 0;
  std::vector<int> limits;
  Array<float> raw;    ///< As scanned, moved to the origin.
  Array<float> whole;  ///< Subsampled at `cell`.
  Array<float> crop;

  double radius() const { return 2.5 * cell; }
  double extent() const { return 1.2 * cell; }
};

/// The village, the street and the room, from the folder that holds `als/` and `bench/`.
std::vector<Workload> load_workloads(Context& context, const std::filesystem::path& data);

/// The points nearest the cloud's median, in the cloud's order.
Array<float> crop_of(View<const float> points, int64_t count);

/// Copies of a cloud, side by side.
Array<float> repeated(View<const float> points, int copies);

/// A cloud as large as the village, of the kind "line", "plane", "duplicates", "outlier" or "core".
Array<float> awkward_cloud(const std::string& kind, const Workload& village);

Array<float> random_matrix(int64_t rows, int64_t cols, float reach);
Array<float> ones(int64_t rows);

/// The standard network at the workload's cell size: `base` itself for a `widening` of 1, else with that many
/// times the channels and random weights.
Network standard_network(const Network& base, const Workload& workload, int widening);

/// One convolution of the crop.
struct Layer {
  Layer(Context& context, const Network& base, const Workload& workload, int64_t channels);

  Array<int32_t> table;
  Array<float> features;
  Array<float> kernel_points;
  Array<float> weights;
};

}  // namespace kpconv::bench
