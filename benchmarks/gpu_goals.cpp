#include "gpu_goals.hpp"

#include <fmt/format.h>

#include <chrono>
#include <numeric>

#include "core/context_state.hpp"
#include "core/views.hpp"
#include "cuda/operators/typed_kernels.hpp"
#include "ops/any_type.hpp"

namespace kpconv::bench {
namespace {

/// The best of five turns, each of as many calls as take 10 ms, queued behind each other.
double milliseconds_of(Context& context, const std::function<void()>& work) {
  const auto turn = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    context.synchronize();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
           calls;
  };
  turn(1);
  double best = turn(1);
  const int calls = static_cast<int>(10 / (best + 0.01)) + 1;
  for (int again = 0; again < 5 && best < 500; ++again) best = std::min(best, turn(calls));
  return best;
}

void print(const std::string& name, double milliseconds, const std::string& remark = {}) {
  fmt::print("{:28} {:10.4f} ms  {}\n", name, milliseconds, remark);
  std::fflush(stdout);
}

/// Features on the device, in any type.
class Typed {
 public:
  Typed(Context& context, View<const float> values, ElementType type)
      : context_(context),
        type_(type),
        bytes_(context.allocate<std::byte>(values.rows, values.cols * size_of(type))) {
    if (type == ElementType::float32) {
      context.copy(bytes_of(values), bytes_.view());
    } else {
      state_of(context).backend().indexing->convert({context.to_device(values), **this});
    }
  }

  FeaturesOut operator*() { return {bytes_, type_}; }

  void require_close(const Array<float>& expected, const std::string& name) {
    auto wide = context_.allocate<float>(expected.rows(), expected.cols());
    if (type_ != ElementType::float32) state_of(context_).backend().indexing->convert({**this, wide});
    const auto found = context_.to_host(type_ == ElementType::float32 ? (**this).floats() : wide.view());
    const auto larger = [](float a, float b) { return a < b || std::isnan(b) ? b : a; };
    const float largest = std::transform_reduce(expected.begin(), expected.end(), 0.0F, larger,
                                                [](float x) { return std::abs(x); });
    const float error = std::inner_product(found.begin(), found.end(), expected.begin(), 0.0F, larger,
                                           [](float a, float b) { return std::abs(a - b); });
    require(error <= (type_ == ElementType::float32 ? 1e-4F : 2e-3F) * largest, "{} differs from the CPU's",
            name);
  }

 private:
  Context& context_;
  ElementType type_;
  Array<std::byte> bytes_;
};

void time_search(Suite& suite, const Workload& w) {
  Context& context = suite.context;
  const auto points = context.to_device(w.whole.view());
  auto table = context.allocate<int32_t>(points.rows(), w.limits[0]);
  const double time =
      milliseconds_of(context, [&] { radius_search(context, points, points, w.radius(), {}, table); });
  require(std::ranges::equal(context.to_host(table.view()),
                             radius_search(suite.one_thread, w.whole, w.whole, w.radius(), w.limits[0])),
          "the search differs from the CPU's");
  print(w.name + "/search", time, fmt::format("{} points, grid included", points.rows()));
}

void time_convolution(Suite& suite, const Workload& w, int64_t channels, ElementType type) {
  Context& context = suite.context;
  const Layer& given = suite.layer(w, channels);
  const auto points = context.to_device(w.crop.view());
  const auto kernel_points = context.to_device(given.kernel_points.view());
  const NeighborTable table(context, given.table, points.rows());
  const PackedWeights weights(context, given.weights, kernel_size);
  Typed features(context, given.features, type);
  Typed out(context, given.features, type);
  const any_type::Layer layer{points, points, table, *features, kernel_points, weights, w.extent()};
  const std::string name = fmt::format("{}/{{}}{}/{}", w.name, channels, name_of(type));
  const double forward = milliseconds_of(context, [&] { any_type::convolve(context, layer, {}, *out); });
  out.require_close(convolve(suite.one_thread, w.crop, w.crop, given.table, given.features,
                             given.kernel_points, given.weights, w.extent()),
                    "a convolution");
  print(fmt::format(fmt::runtime(name), "conv"), forward);

  // As in training, whose tables and weights change: it reverses the one and packs the other at each step.
  const auto plain_table = context.to_device(given.table.view());
  const auto plain_weights = context.to_device(given.weights.view());
  const any_type::Layer plain{points,        points,        plain_table, *features,
                              kernel_points, plain_weights, w.extent()};
  Typed by_features(context, given.features, type);
  auto by_weights = context.allocate<float>(given.weights.rows(), channels);
  const double both = milliseconds_of(context, [&] {
    any_type::convolve(context, plain, {}, *out);
    any_type::convolve_backward(context, plain, {}, *features, {*by_features, by_weights, {}});
  });
  Array<float> expected(points.rows(), channels);
  convolve_backward(suite.one_thread, w.crop, w.crop, given.table, given.features, given.kernel_points,
                    given.weights, w.extent(), {}, given.features, {expected});
  by_features.require_close(expected, "a gradient");
  print(fmt::format(fmt::runtime(name), "train"), both);
}

void time_scan(Suite& suite, const Workload& w, const Array<float>& scan, const std::string& width) {
  const Model& model = suite.model(w, width);
  Context cpu("cpu");
  Array<int32_t> expected(scan.rows(), 1);
  ScanLabeller(cpu, model, {scan.rows()}).label(cpu, scan, expected);
  for (const Precision precision : {Precision::half, Precision::standard}) {
    ContextOptions options = state_of(suite.context).options;
    options.precision = precision;
    Context context(options);
    ScanLabeller labeller(context, model, {scan.rows()});
    const auto points = context.to_device(scan.view());
    auto labels = context.allocate<int32_t>(scan.rows(), 1);
    const double time = milliseconds_of(context, [&] { labeller.label(context, points, labels); });
    labeller.check(context);
    const int changed =
        std::inner_product(expected.begin(), expected.end(), context.to_host(labels.view()).begin(), 0,
                           std::plus(), std::not_equal_to());
    print(fmt::format("{}/{}/{}", w.name, width, precision == Precision::half ? "half" : "standard"), time,
          fmt::format("{:.1f} million points a second; {} of {} labels differ from the CPU's{}",
                      static_cast<double>(scan.rows()) / time / 1e3, changed, scan.rows(),
                      labeller.is_recorded() ? "" : "; not recorded"));
    require(1000 * int64_t{changed} <= scan.rows(), "too many labels differ");
  }
}

/// The village, laid 3 × 3 with the fields that the bundled model reads.
void write_large_tile(Context& context, const std::filesystem::path& village,
                      const std::filesystem::path& path) {
  const Cloud cloud = Cloud::read(context, village);
  const Bounds bounds = CloudReader(context, village).stated_bounds().value_or(Bounds());
  Array<double> points(9 * cloud.size(), 3);
  for (int64_t row = 0; row < points.rows(); ++row) {
    const int64_t copy = row / cloud.size();
    const std::array<int64_t, 3> steps{copy / 3, copy % 3, 0};
    for (int axis = 0; axis < 3; ++axis)
      points(row, axis) = cloud.points()(row % cloud.size(), axis) +
                          static_cast<double>(steps[axis]) * (bounds.max[axis] - bounds.min[axis]);
  }
  Cloud large(points.view());
  for (const char* name : {"intensity", "return_number", "number_of_returns", "gps_time"}) {
    std::vector<double> values;
    const std::vector<double> own = cloud.field(name);
    for (int copy = 0; copy < 9; ++copy) values.insert(values.end(), own.begin(), own.end());
    large.set_field(name, values);
  }
  large.write(context, path);
}

void time_segment(Suite& suite, const std::filesystem::path& data) {
  Context& context = suite.context;
  const std::filesystem::path input = suite.scratch / "large.laz";
  write_large_tile(context, data / "als/train/ign_village.laz", input);
  const double files = milliseconds_of(context, [&] {
    CloudReader reader(context, input);
    CloudWriter writer(reader, suite.scratch / "copy.laz");
    while (const std::optional<Cloud> batch = reader.next()) writer.write(*batch);
    writer.finish();
  });
  const Model model = Model::load();
  const double job = milliseconds_of(context, [&] {
    const auto reports = segment_files(context, model, plan_survey({input}, suite.scratch / "labelled.laz"),
                                       {.overwrite = true});
    require(reports.at(0).status == FileStatus::labelled, "the large tile was not labelled");
  });
  print("large_tile/segment", job,
        fmt::format("{:.2f} times reading and writing alone, on {} threads", job / files, context.threads()));
}

/// The quickest shape for a layer on the first points of the crop.
const char* best_shape(Suite& suite, cuda::TypedKernels& typed, bool is_linear, ElementType type,
                       int64_t inputs, int64_t outputs, int64_t rows) {
  Context& context = suite.context;
  const Workload& w = suite.workloads.front();
  const auto points = context.to_device(crop_of(w.whole, rows).view());
  const NeighborTable table(context, radius_search(context, points, points, w.radius(), 32), rows);
  const auto kernel_points = context.to_device(suite.layer(w, 32).kernel_points.view());
  const int64_t kernels = is_linear ? 1 : kernel_size;
  const PackedWeights weights(context, random_matrix(kernels * inputs, outputs, 0.1F), kernels);
  Typed features(context, random_matrix(rows, inputs, 1), type);
  Typed out(context, random_matrix(rows, outputs, 1), type);
  std::pair<double, const char*> best{INFINITY, nullptr};
  for (const cuda::TileShape& shape : std::span(typed.kernels.shapes, typed.kernels.shape_count)) {
    typed.forced_shape = &shape;
    if (&typed.shape_for(static_cast<cuda::Storage>(type), rows, inputs, outputs, is_linear ? 0 : 32) !=
        &shape)
      continue;
    const double time = milliseconds_of(context, [&] {
      if (is_linear) return any_type::linear(context, *features, weights, {}, *out);
      any_type::convolve(context, {points, points, table, *features, kernel_points, weights, w.extent()}, {},
                         *out);
    });
    if (time < best.first) best = {time, shape.name};
  }
  typed.forced_shape = nullptr;
  return best.second;
}

}  // namespace

void print_goals(Suite& suite, const std::filesystem::path& data) {
  for (const Workload& w : suite.workloads) {
    if (w.name == "village") time_scan(suite, w, w.whole, "narrow");
    if (w.name != "street") continue;
    time_search(suite, w);
    for (const int64_t channels : {32, 128}) {
      for (const ElementType type : {ElementType::float16, ElementType::float32})
        time_convolution(suite, w, channels, type);
    }
    for (const std::string width : {"narrow", "wide"}) time_scan(suite, w, w.raw, width);
  }
  time_segment(suite, data);
}

void print_tile_table(Suite& suite) {
  Backend& backend = state_of(suite.context).backend();
  require(backend.has_typed_kernels(ElementType::float16), "{} has no typed kernels",
          suite.context.device().id);
  auto& typed = dynamic_cast<cuda::TypedKernels&>(*backend.typed);
  // The last size of each list stands for all above the one before it.
  const auto bound = [](int64_t size, int64_t last) { return size == last ? "any" : std::to_string(size); };
  const auto tune = [&](bool is_linear, int64_t inputs, int64_t outputs) {
    for (const ElementType type : {ElementType::float16, ElementType::float32}) {
      for (const int64_t rows : {int64_t{512}, int64_t{2048}, int64_t{8192}, crop_size}) {
        fmt::print("{{{}, Layer::{}, Bits::{}, {}, {}, {}, \"{}\"}},  // tuned\n", typed.card.architecture,
                   is_linear ? "linear" : "convolution",
                   type == ElementType::float16 ? "sixteen" : "thirty_two",
                   is_linear ? "any" : bound(inputs, 512), bound(outputs, 512), bound(rows, crop_size),
                   best_shape(suite, typed, is_linear, type, inputs, outputs, rows));
      }
    }
  };
  for (const auto& [inputs, outputs] : {std::pair{8, 16},
                                        {8, 64},
                                        {16, 16},
                                        {16, 64},
                                        {32, 32},
                                        {64, 64},
                                        {128, 128},
                                        {256, 256},
                                        {512, 512}})
    tune(false, inputs, outputs);
  for (const int outputs : {32, 64, 128, 256, 512}) tune(true, 128, outputs);
}

}  // namespace kpconv::bench
