#include "workloads.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "core/views.hpp"
#include "net/graph/validation.hpp"

namespace kpconv::bench {
namespace {

template <class T>
std::array<double, 3> median_of(View<const T> points) {
  std::array<double, 3> median{};
  std::vector<T> values(points.rows);
  for (int axis = 0; axis < 3; ++axis) {
    for (int64_t i = 0; i < points.rows; ++i) values[i] = points(i, axis);
    std::nth_element(values.begin(), values.begin() + points.rows / 2, values.end());
    median[axis] = values[points.rows / 2];
  }
  return median;
}

Workload load(Context& context, const std::filesystem::path& file, Workload workload) {
  const Cloud cloud = Cloud::read(context, file);
  const std::array<double, 3> median = median_of(cloud.points());
  workload.raw = Array<float>(cloud.size(), 3);
  for (int axis = 0; axis < 3; ++axis) {
    // The last term moves rounded coordinates off the cells' borders, where the peers round differently.
    const double origin = 48 * std::round(median[axis] / 48) - workload.cell / 1024;
    for (int64_t i = 0; i < cloud.size(); ++i)
      workload.raw(i, axis) = static_cast<float>(cloud.points()(i, axis) - origin);
  }
  workload.whole = grid_subsample(context, workload.raw, workload.cell).points;
  workload.crop = crop_of(workload.whole, crop_size);
  return workload;
}

/// Weights that keep the features' magnitude from layer to layer.
void randomize(Tensor& tensor, int64_t terms) {
  const Array<float> values =
      random_matrix(element_count(tensor.shape), 1, std::sqrt(3 / static_cast<float>(terms)));
  tensor.values.assign(values.begin(), values.end());
}

void widen(Network& network, int widening) {
  std::vector<NodeShape> shapes = network.shapes;
  for (NodeShape& shape : shapes) {
    // The input and the logits are the only layers this narrow.
    if (shape.channels > std::ssize(network.info.classes)) shape.channels *= widening;
  }
  for (size_t index = 1; index < shapes.size(); ++index) {
    const Node& node = network.nodes[index];
    const int64_t inputs = shapes[node.inputs[0]].channels;
    const int64_t outputs = shapes[index].channels;
    for (const auto& [role, name] : node.tensors) {
      Tensor& tensor = network.tensors[name];
      if (role == "weights") {
        tensor.shape = {kernel_size, inputs, outputs};
        randomize(tensor, kernel_size * inputs);
      } else if (node.op == Op::linear) {
        tensor.shape = {outputs, inputs};
        randomize(tensor, inputs);
      } else if (role != "kernel_points") {
        tensor = {{outputs},
                  std::vector<float>(outputs, role == "weight" || role == "running_var" ? 1.0F : 0.1F)};
      }
    }
  }
}

}  // namespace

std::vector<Workload> load_workloads(Context& context, const std::filesystem::path& data) {
  std::vector<Workload> all;
  all.push_back(load(context, data / "als/train/ign_village.laz", {"village", 0.4, {22, 32, 39, 46, 47}}));
  all.push_back(load(context, data / "bench/street.bin", {"street", 0.06, {17, 25, 28, 31, 29}}));
  all.push_back(load(context, data / "bench/room.ply", {"room", 0.015, {41, 41, 39, 37, 37}}));
  return all;
}

Array<float> crop_of(View<const float> points, int64_t count) {
  const std::array<double, 3> median = median_of(points);
  std::vector<int64_t> rows(points.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::nth_element(rows, rows.begin() + count, {}, [&](int64_t i) {
    return std::hypot(points(i, 0) - median[0], points(i, 1) - median[1], points(i, 2) - median[2]);
  });
  std::sort(rows.begin(), rows.begin() + count);
  Array<float> crop(count, 3);
  for (int64_t i = 0; i < count; ++i) std::copy_n(points.row(rows[i]), 3, &crop(i));
  return crop;
}

Array<float> repeated(View<const float> points, int copies) {
  float reach = 0;
  for (int64_t i = 0; i < points.rows; ++i) reach = std::max(reach, std::abs(points(i, 0) - points(0, 0)));
  Array<float> all(points.rows * copies, 3);
  for (int copy = 0; copy < copies; ++copy) {
    for (int64_t i = 0; i < points.rows; ++i) {
      std::copy_n(points.row(i), 3, &all(copy * points.rows + i));
      all(copy * points.rows + i) += 2 * reach * static_cast<float>(copy);
    }
  }
  return all;
}

Array<float> awkward_cloud(const std::string& kind, const Workload& village) {
  Array<float> points = repeated(village.whole, 1);
  const auto count = static_cast<float>(points.rows());
  std::mt19937 generator(1);
  const auto uniform = [&](float length) {
    return std::uniform_real_distribution<float>(0, length)(generator);
  };
  const auto near = [&] { return std::normal_distribution<float>(0, 0.5F)(generator); };
  const auto set = [&](int64_t row, std::array<float, 3> point) { std::ranges::copy(point, &points(row)); };
  for (int64_t i = 0; i < points.rows(); ++i) {
    // The line and the plane have the village's 19 neighbours within a metre.
    if (kind == "line") set(i, {uniform(count / 9.5F), 0, 0});
    if (kind == "plane") set(i, {uniform(std::sqrt(count / 6)), uniform(std::sqrt(count / 6)), 0});
    if (kind == "duplicates" && i % 6 == 0)
      set(i, {village.crop(0, 0), village.crop(0, 1), village.crop(0, 2)});
    if (kind == "core" && i % 3 == 0)
      set(i, {village.crop(0, 0) + near(), village.crop(0, 1) + near(), village.crop(0, 2) + near()});
  }
  if (kind == "outlier") set(0, {1e6F, -1e7F, 1e5F});
  return points;
}

Array<float> random_matrix(int64_t rows, int64_t cols, float reach) {
  static std::mt19937 generator(1);
  Array<float> values(rows, cols);
  std::ranges::generate(values,
                        [&] { return std::uniform_real_distribution<float>(-reach, reach)(generator); });
  return values;
}

Array<float> ones(int64_t rows) {
  Array<float> values(rows, 1);
  std::ranges::fill(values, 1.0F);
  return values;
}

Network standard_network(const Network& base, const Workload& workload, int widening) {
  Network network = base;
  const double scale = workload.cell / base.cells[0];
  for (double& cell : network.cells) cell = workload.cell * std::round(cell / base.cells[0]);
  for (Node& node : network.nodes) {
    node.radius *= scale;
    node.extent *= scale;
    if (node.op != Op::convolution) continue;
    for (float& value : network.tensors[node.tensors["kernel_points"]].values)
      value *= static_cast<float>(scale);
  }
  network.info.neighbor_limits = workload.limits;
  complete_network(network);
  if (widening > 1) widen(network, widening);
  complete_network(network);
  return network;
}

Layer::Layer(Context& context, const Network& base, const Workload& workload, int64_t channels)
    : table(radius_search(context, workload.crop, workload.crop, workload.radius(), workload.limits[0])),
      features(random_matrix(crop_size, channels, 1)),
      weights(random_matrix(kernel_size * channels, channels, 1)) {
  const Network network = standard_network(base, workload, 1);
  const Node& first = *std::ranges::find(network.nodes, Op::convolution, &Node::op);
  kernel_points = context.to_host(view_of(network.tensor(first, "kernel_points").values, 3));
}

}  // namespace kpconv::bench
