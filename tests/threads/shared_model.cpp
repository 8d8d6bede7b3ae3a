// What the headers call thread-safe. scripts/test-sanitizers runs these under ThreadSanitizer. CTest gives
// each case its own process, so the threads are also the first to use the library.

#include <kpconv/kpconv.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <latch>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include <kpconv/kpconv.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

constexpr int thread_count = 8;
constexpr int64_t point_count = 3000;

/// Ground with a flat roof on it, about one point for each of the bundled model's cells.
template <class T>
std::vector<T> scene() {
  std::mt19937 random(1);
  std::uniform_real_distribution<T> within(-12, 12);
  std::vector<T> xyz;
  for (int64_t i = 0; i < point_count; ++i) {
    const T x = within(random);
    const T y = within(random);
    xyz.insert(xyz.end(), {x, y, std::max(std::abs(x), std::abs(y)) < 5 ? T{6} : within(random) / 200});
  }
  return xyz;
}

/// Some contexts work on their caller's thread alone, and the others have workers of their own.
int workers_of(int thread) { return 1 + thread % 3; }
Context context_of(int thread) {
  return Context(ContextOptions{.device = "cpu", .threads = workers_of(thread)});
}

/// Starts `job(thread)` on all threads at the same moment. Each must give what one gives alone, afterwards.
/// Catch2's macros are not thread-safe, so a job throws instead.
template <class Job>
void check_same_as_alone(const Job& job) {
  const tbb::global_control whatever_the_cores(tbb::global_control::max_allowed_parallelism, thread_count);
  std::latch start(thread_count);
  std::vector<std::future<decltype(job(0))>> results;
  for (int thread = 0; thread < thread_count; ++thread) {
    results.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return job(thread);
    }));
  }
  for (const auto& result : results) result.wait();
  const auto alone = job(thread_count);
  REQUIRE(std::set(alone.begin(), alone.end()).size() > 1);
  for (auto& result : results) CHECK((result.get() == alone));
}

std::vector<float> logits_of(const Model& model, Context& context) {
  const std::vector<float> xyz = scene<float>();
  const auto inputs = std::ssize(model.info().features);
  const std::vector<float> ones(point_count * inputs, 1);
  const auto logits =
      model.forward(context, {xyz.data(), point_count, 3}, {ones.data(), point_count, inputs}, {2000, 1000});
  return {logits.begin(), logits.end()};
}

Cloud scene_cloud() {
  const std::vector<double> xyz = scene<double>();
  return Cloud({xyz.data(), point_count, 3});
}

void require_ok(kpconv_status status) {
  if (status != KPCONV_OK) throw std::runtime_error(kpconv_last_error());
}

}  // namespace

TEST_CASE("forward passes share a model, cold and warm") {
  const Model model = Model::load();
  check_same_as_alone([&](int thread) {
    Context context = context_of(thread);
    logits_of(model, context);
    return logits_of(model, context);
  });
}

TEST_CASE("each thread lists the devices and loads a model of its own") {
  check_same_as_alone([](int thread) {
    Context context(ContextOptions{.device = devices().front().id, .threads = workers_of(thread)});
    return logits_of(Model::load(), context);
  });
}

TEST_CASE("the last copy of a model dies on any thread") {
  std::vector<std::optional<Model>> copies(thread_count, Model::load());
  copies.emplace_back(Model::load());
  check_same_as_alone([&](int thread) {
    Context context = context_of(thread);
    return logits_of(std::exchange(copies[thread], {}).value(), context);
  });
}

TEST_CASE("segmentations share a model and a cloud") {
  const Model model = Model::load();
  const Cloud cloud = scene_cloud();
  check_same_as_alone([&](int thread) {
    Context context = context_of(thread);
    return model.calibrate(context, cloud).segment(context, cloud, {.votes = 2});
  });
}

TEST_CASE("surveys share a model and an input file") {
  const Model model = Model::load();
  const TemporaryFolder folder;
  Context writer("cpu");
  scene_cloud().write(writer, folder / "in.las");
  check_same_as_alone([&](int thread) {
    Context context = context_of(thread);
    const auto output = folder / ("out" + std::to_string(thread) + ".las");
    segment_files(context, model, plan_survey({folder / "in.las"}, output));
    return Cloud::read(context, output).field("classification");
  });
}

TEST_CASE("trainings continue from one model and leave it as it was") {
  const Model model = Model::load();
  const TemporaryFolder folder;
  Context first("cpu");
  Cloud cloud = scene_cloud();
  const std::vector<int32_t> labels = model.segment(first, cloud);
  cloud.set_classification(labels);
  cloud.write(first, folder / "in.las");
  const TrainingOptions options{.from = model, .hold_out = 0, .steps = 1, .points_per_step = 1000};
  check_same_as_alone([&](int thread) {
    Context context = context_of(thread);
    const auto output = folder / ("model" + std::to_string(thread));
    return logits_of(train(context, {{folder / "in.las"}}, output, options).model, context);
  });
  Context fresh("cpu");
  CHECK((model.segment(fresh, cloud) == labels));
}

TEST_CASE("C callers share a model, and each has its own last error") {
  kpconv_model* model = nullptr;
  require_ok(kpconv_model_load(nullptr, nullptr, &model));
  std::vector<double> xyz = scene<double>();
  const kpconv_matrix points{xyz.data(), point_count, 3, 0, KPCONV_FLOAT64};
  std::vector<std::string> errors(thread_count + 1);
  const auto no_device = [](int thread) { return "device" + std::to_string(thread); };

  check_same_as_alone([&](int thread) {
    kpconv_context* context = nullptr;
    const std::string wrong = no_device(thread);
    kpconv_context_options options{
        .size = sizeof options, .device = wrong.c_str(), .threads = workers_of(thread)};
    kpconv_context_create(&options, &context);
    errors[thread] = kpconv_last_error();

    options.device = "cpu";
    require_ok(kpconv_context_create(&options, &context));
    const kpconv_model_info* info = nullptr;
    require_ok(kpconv_model_describe(model, &info));
    kpconv_free(info);
    std::vector<int32_t> codes(point_count);
    const kpconv_matrix labels{codes.data(), point_count, 1, 0, KPCONV_INT32};
    require_ok(kpconv_model_segment_points(context, model, &points, nullptr, &labels));
    kpconv_context_destroy(context);
    return codes;
  });
  kpconv_model_destroy(model);
  for (int thread = 0; thread < thread_count; ++thread)
    CHECK(errors[thread].find(no_device(thread)) != std::string::npos);
}

}  // namespace kpconv::test
