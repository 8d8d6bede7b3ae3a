/// Calls whose allocations fail. Each sweep tries a sample of them. KPCONV_TEST_FAULTS sets how many, and a
/// large number tries all.

#include <oneapi/tbb/global_control.h>

#include <map>

#include <kpconv/kpconv.h>

#include "endurance/heap.hpp"
#include "properties/random_model.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;

/// Only a smaller allocation may fail with `std::bad_alloc` in place of an `Error`.
constexpr size_t large = 32 << 10;

int64_t open_files() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

class Sweep {
 public:
  /// `calls` must allocate nothing themselves, and pass their results to `note`.
  void run(const std::function<void(Context&)>& calls) {
    calls_ = calls;
    Context context(options_);
    expected_ = outcome_of(context);
    const char* const wanted = std::getenv("KPCONV_TEST_FAULTS");
    const int64_t maximum = wanted != nullptr ? std::stoll(wanted) : 16;
    Dice dice(maximum);
    int64_t failures = 0;
    for (const size_t smallest : {size_t{0}, large}) {
      fails(smallest, 0, 0);
      const int64_t count = Shortage::counted();
      const int64_t stride = divide_up(count, maximum);
      for (int64_t before = 0; before < count; before += stride) {
        const int64_t first = before + 1 + dice.below(stride);
        failures += fails(smallest, first, dice.one_in(2) ? first : INT64_MAX) ? 1 : 0;
      }
    }
    CHECK(failures > 0);
  }

  template <class Values>
  void note(const Values& values) {
    for (const auto& value : values)
      digest_ = Random(digest_ ^ std::hash<std::decay_t<decltype(value)>>()(value)).next();
  }

  /// Files that are written there count as results.
  const TemporaryFolder outputs;
  bool may_leak = false;

 private:
  using Files = std::map<std::string, std::string>;

  /// Without those that hold times.
  Files take_outputs() const {
    Files files;
    for (const fs::path& path : fs::directory_iterator(outputs.path())) {
      if (path.filename() != ".kpconv" && !path.string().ends_with(".log.csv"))
        files[path.filename()] = read_file(path);
      fs::remove_all(path);
    }
    return files;
  }

  std::pair<uint64_t, Files> outcome_of(Context& context) {
    digest_ = 0;
    calls_(context);
    return {digest_, take_outputs()};
  }

  bool fails(size_t smallest, int64_t first, int64_t last) {
    CAPTURE(smallest, first, last);
    const int64_t files = open_files();
    const int64_t blocks = blocks_in_use();
    bool failed = true;
    bool outputs_are_whole = true;
    bool rerun_is_right = false;
    {
      std::optional<Context> context;
      try {
        const Shortage shortage(smallest, first, last);
        digest_ = 0;
        calls_(context.emplace(options_));
        failed = false;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::out_of_memory) throw;
      } catch (const std::bad_alloc&) {
        if (smallest >= large) throw;
      }
      const Files left = take_outputs();
      outputs_are_whole =
          failed ? std::ranges::includes(expected_.second, left) : expected_ == std::pair(digest_, left);
      rerun_is_right = !context || outcome_of(*context) == expected_;
    }
    const int64_t leaked_blocks = blocks_in_use() - blocks;
    if (!may_leak) CHECK(leaked_blocks == 0);
    CHECK(open_files() == files);
    CHECK(outputs_are_whole);
    CHECK(rerun_is_right);
    return failed;
  }

  // So that workers allocate too, even on one core.
  tbb::global_control allowance_{tbb::global_control::max_allowed_parallelism, 3};
  ContextOptions options_{.device = "cpu", .threads = 3};
  std::function<void(Context&)> calls_;
  uint64_t digest_ = 0;
  std::pair<uint64_t, Files> expected_;
};

fs::path small_model() { return source_file("tests/compatibility/format_1/final.safetensors"); }

/// More points than a block of a file or a chunk of a loop has, in two classes.
Cloud field_at(double x, int64_t count = 18'000, double height = 0) {
  Doubles points = Dice(1).floats(count, 3, 6).cast<double>();
  std::vector<int32_t> codes;
  for (int64_t row = 0; row < count; ++row) {
    codes.push_back(points(row, 0) > 0 ? 6 : 2);
    points(row, 0) += x;
    points(row, 2) = codes.back() + points(row, 2) / 100;
  }
  points.col(2).array() += height;
  Cloud cloud(view(points));
  cloud.set_classification(codes);
  return cloud;
}

}  // namespace

TEST_CASE("out of memory: operators") {
  Dice dice(1);
  const Floats points = dice.floats(9000, 3, 3);
  const Floats kernel = dice.floats(4, 3, 0.2F);
  const Floats weights = dice.floats(12, 3);
  const SubsampleOptions sampling{{5000, 4000}, view(points)};
  Floats gradient(points.rows(), 3);
  Sweep sweep;
  sweep.run([&](Context& context) {
    const Subsampled<float> cells = grid_subsample(context, view(points), 0.5, sampling);
    sweep.note(cells.features);
    const SearchIndex index(context, cells.points, {.radius = 0.5});
    sweep.note(index.knn_search(context, view(points), 2));
    sweep.note(radius_search_ragged(context, view(points), view(points), 0.2).indices);
    sweep.note(farthest_point_sample(context, view(points), 10));
    const Array<int32_t> table = radius_search(context, view(points), view(points), 0.3, 4);
    const Array<float> y =
        convolve(context, view(points), view(points), table, view(points), view(kernel), view(weights), 0.3);
    convolve_backward(context, view(points), view(points), table, view(points), view(kernel), view(weights),
                      0.3, {}, y, {output(gradient)});
    sweep.note(gradient.reshaped());
  });
}

TEST_CASE("out of memory: networks") {
  Dice dice(GENERATE(1, 2));
  const Model model = random_model(dice, {.segmentation = true});
  const Floats points = dice.floats(9000, 3, 3);
  const Floats features = dice.floats(points.rows(), std::ssize(model.info().features));
  const Ints labels = Ints::Zero(points.rows(), 1);
  Sweep sweep;
  sweep.run([&](Context& context) {
    sweep.note(model.forward(context, view(points), view(features)));
    sweep.note(model.compute(context, view(points), view(features)).back().features);
    sweep.note(loss_gradients(context, model, view(points), view(features), view(labels)).features);
  });
}

TEST_CASE("out of memory: model files") {
  Sweep sweep;
  const fs::path input = small_model();
  const fs::path output = sweep.outputs / "copy";
  sweep.run([&](Context&) { Model::load(input).save(output); });
}

TEST_CASE("out of memory: clouds") {
  const std::string name =
      GENERATE("a.las", KPCONV_HAS_LAZ ? "a.laz" : "a.xyz", "a.ply", "a.pcd", "a.csv", "a.bin");
  CAPTURE(name);
  const TemporaryFolder inputs;
  const fs::path input = inputs / name;
  Context plain("cpu");
  field_at(0).write(plain, input);
  Sweep sweep;
  sweep.may_leak = name == "a.laz";  // LASzip does; see docs/limits.md.
  const fs::path copy = sweep.outputs / name;
  const fs::path thinned = sweep.outputs / "thinned.las";
  sweep.run([&](Context& context) {
    const Cloud cloud = Cloud::read(context, input);
    cloud.subsample(context, 0.5).write(context, thinned);
    const std::vector<int32_t> codes = labels_of(cloud);
    sweep.note(codes);
    CloudReader reader(context, input);
    CloudWriter writer(reader, copy);
    std::optional<Cloud> all = reader.next();
    all->set_classification(codes);
    writer.write(*all);
    writer.finish();
  });
}

TEST_CASE("out of memory: labelling") {
  const Model model = Model::load(small_model());
  const TemporaryFolder inputs;
  Context plain("cpu");
  const Cloud cloud = field_at(0);
  cloud.write(plain, inputs / "a.ply");
  // Another scan of the same ground, so that neither leaves a seam in the other if it fails.
  field_at(1, 300, 20).write(plain, inputs / "b.ply");
  Sweep sweep;
  const Survey survey = plan_survey({inputs.path()}, sweep.outputs.path());
  const std::vector<fs::path> drawn{survey.files[0].output};
  const fs::path picture = sweep.outputs / "top.png";
  sweep.run([&](Context& context) {
    sweep.note(model.calibrate(context, cloud).segment(context, cloud));
    for (const FileReport& report : segment_files(context, model, survey)) {
      if (report.error) throw Error(*report.error);
    }
    write_preview(context, drawn, picture);
  });
}

TEST_CASE("out of memory: training") {
  const TemporaryFolder inputs;
  Context plain("cpu");
  field_at(0).write(plain, inputs / "a.ply");
  const std::vector<LabelledFile> files{{inputs / "a.ply"}};
  const TrainingOptions options{
      .cell = 0.5, .width = 8, .depth = 1, .levels = 2, .steps = 1, .points_per_step = 600};
  Sweep sweep;
  const fs::path model = sweep.outputs / "model";
  sweep.run([&](Context& context) { train(context, files, model, options); });
}

TEST_CASE("out of memory: the C interface") {
  const TemporaryFolder inputs;
  const fs::path input = inputs / "a.ply";
  const fs::path model_file = small_model();
  Context plain("cpu");
  field_at(0).write(plain, input);
  std::vector<int32_t> codes(18'000);
  Sweep sweep;
  const fs::path output = sweep.outputs / "a.las";
  sweep.run([&](Context&) {
    const kpconv_context_options options{.size = sizeof options, .device = "cpu"};
    const kpconv_matrix labels{codes.data(), std::ssize(codes), 1, 1, KPCONV_INT32};
    const kpconv_int32s list{codes.data(), std::ssize(codes)};
    kpconv_context* context = nullptr;
    kpconv_model* model = nullptr;
    kpconv_cloud* cloud = nullptr;
    const kpconv_cloud_info* info = nullptr;
    const kpconv_subsampled* cells = nullptr;
    kpconv_status status = kpconv_context_create(&options, &context);
    if (status == KPCONV_OK) status = kpconv_model_load(model_file.c_str(), nullptr, &model);
    if (status == KPCONV_OK) status = kpconv_cloud_read(context, input.c_str(), nullptr, &cloud);
    if (status == KPCONV_OK) status = kpconv_cloud_describe(cloud, &info);
    if (status == KPCONV_OK) status = kpconv_grid_subsample(context, &info->points, 1, nullptr, &cells);
    if (status == KPCONV_OK) status = kpconv_model_segment(context, model, cloud, nullptr, &labels);
    if (status == KPCONV_OK) status = kpconv_cloud_set_classification(cloud, &list);
    if (status == KPCONV_OK) status = kpconv_cloud_write(context, cloud, output.c_str());
    kpconv_free(cells);
    kpconv_free(info);
    kpconv_cloud_destroy(cloud);
    kpconv_model_destroy(model);
    kpconv_context_destroy(context);
    const Exemption own;
    if (status != KPCONV_OK) throw Error(static_cast<ErrorCode>(status), kpconv_last_error());
  });
}

}  // namespace kpconv::test
