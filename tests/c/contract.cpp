// What only a C caller can get wrong or see. tests/python checks the values of every call through this
// interface.

#include <kpconv/kpconv.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

using ContextPointer = std::unique_ptr<kpconv_context, decltype(&kpconv_context_destroy)>;

ContextPointer open(kpconv_context_options options = {.device = "cpu"}) {
  options.size = sizeof options;
  kpconv_context* context = nullptr;
  REQUIRE(kpconv_context_create(&options, &context) == KPCONV_OK);
  return {context, kpconv_context_destroy};
}

void check_fails(kpconv_status status, const std::string& part,
                 kpconv_status expected = KPCONV_INVALID_ARGUMENT) {
  const std::string message = kpconv_last_error();
  CAPTURE(message, part);
  CHECK(status == expected);
  CHECK(message.find(part) != std::string::npos);
}

using Rows = std::array<int32_t, 6>;

/// Three points on a line, and a table for two neighbours of each.
struct Line {
  std::array<float, 9> xyz{0, 0, 0, 1, 0, 0, 3, 0, 0};
  Rows rows{9, 9, 9, 9, 9, 9};
  kpconv_matrix points{xyz.data(), 3, 3};
  kpconv_matrix table{rows.data(), 3, 2, 0, KPCONV_INT32};
  const Rows nearest{0, 1, 1, 0, 2, 1};

  kpconv_status search(kpconv_context* context, const kpconv_search_options* options = nullptr) const {
    return kpconv_knn_search(context, &points, &points, options, &table);
  }
};

}  // namespace

TEST_CASE_METHOD(Line, "a malformed argument is named and nothing is written") {
  const ContextPointer owner = open();
  kpconv_context* const context = owner.get();
  const auto search_in = [&](kpconv_matrix supports) {
    return kpconv_knn_search(context, &points, &supports, nullptr, &table);
  };
  check_fails(search(nullptr), "the context must not be null");
  check_fails(kpconv_knn_search(context, &points, nullptr, nullptr, &table), "the supports must not be null");
  check_fails(search_in({nullptr, 3, 3}), "the pointer of the supports is null");
  check_fails(search_in({xyz.data(), 3, 3, 2}), "stride");
  check_fails(search_in({xyz.data(), -1, 3}), "negative");
  check_fails(search_in({xyz.data(), 3, 3, 0, KPCONV_INT32}), "is KPCONV_INT32, but must be KPCONV_FLOAT32");
  check_fails(search_in({xyz.data(), 3, 3, 0, 7}), "no element type");
  check_fails(search_in({xyz.data(), 3, 3, 0, KPCONV_FLOAT32, 2}), "no kind of memory");
  check_fails(search_in({xyz.data(), 3, 3, 0, KPCONV_FLOAT32, KPCONV_DEVICE}), "runs on the CPU");
  check_fails(search_in({reinterpret_cast<char*>(xyz.data()) + 1, 2, 3}), "multiple of 4");
  kpconv_search_options options{sizeof options, {nullptr, 2}};
  check_fails(search(context, &options), "the query lengths have a count but no items");
  check_fails(kpconv_max_pool(context, &points, &table, 5, &points), "no padding with the number 5");
  const kpconv_gradients wanted{.size = sizeof wanted, .offsets = &points};
  check_fails(kpconv_linear_backward(context, &points, &points, &points, &wanted), "no offsets");
  CHECK(rows == Rows{9, 9, 9, 9, 9, 9});
  REQUIRE(search(context) == KPCONV_OK);
  CHECK(rows == nearest);
}

TEST_CASE_METHOD(Line, "a failed call leaves a null that can be released") {
  const kpconv_context_options options{.size = sizeof options, .device = "abacus"};
  auto* context = reinterpret_cast<kpconv_context*>(this);
  check_fails(kpconv_context_create(&options, &context), "'abacus' is not a device");
  CHECK(context == nullptr);
  const kpconv_matrix* result = &points;
  check_fails(kpconv_allocate(open().get(), int64_t{1} << 40, 1 << 20, KPCONV_INT64, &result), "too large",
              KPCONV_OUT_OF_MEMORY);
  CHECK(result == nullptr);
  kpconv_context_destroy(context);
  kpconv_free(result);
  check_fails(kpconv_list_devices(nullptr), "the result must not be null");
}

TEST_CASE_METHOD(Line, "option structs may be older or newer than the library") {
  const ContextPointer context = open();
  const std::array<int64_t, 2> lengths{2, 1};
  struct {
    kpconv_search_options known;
    int64_t later;
  } options{{0, {lengths.data(), 2}, {lengths.data(), 2}}, 0};
  check_fails(search(context.get(), &options.known), "set it to the struct's sizeof");

  options.known.size = offsetof(kpconv_search_options, query_lengths);
  REQUIRE(search(context.get(), &options.known) == KPCONV_OK);
  CHECK(rows == nearest);

  options.known.size = sizeof options;
  REQUIRE(search(context.get(), &options.known) == KPCONV_OK);
  CHECK(rows == Rows{0, 1, 1, 0, 2, -1});

  options.later = 1;
  check_fails(search(context.get(), &options.known), "does not know", KPCONV_UNSUPPORTED);
}

TEST_CASE("the defaults of training fill as much of a struct as the caller has") {
  kpconv_training_options options;
  std::memset(&options, 1, sizeof options);
  const size_t older = offsetof(kpconv_training_options, depth);
  REQUIRE(kpconv_training_options_init(&options, older) == KPCONV_OK);
  CHECK(options.size == older);
  CHECK(options.width == 32);
  CHECK(options.depth == 0x01010101);
  REQUIRE(kpconv_training_options_init(&options, sizeof options) == KPCONV_OK);
  CHECK(options.hold_out == 0.1);
  CHECK(options.on_step == nullptr);
}

TEST_CASE_METHOD(Line, "handles and results outlive their context") {
  kpconv_index* index = nullptr;
  const kpconv_subsampled* cells = nullptr;
  {
    const ContextPointer context = open();
    REQUIRE(kpconv_index_create(context.get(), &points, nullptr, 0, &index) == KPCONV_OK);
    REQUIRE(kpconv_grid_subsample(context.get(), &points, 2, nullptr, &cells) == KPCONV_OK);
  }
  REQUIRE(kpconv_index_knn_search(index, &points, nullptr, &table) == KPCONV_OK);
  CHECK(rows == nearest);
  CHECK(cells->points.rows == 2);
  CHECK(static_cast<float*>(cells->points.data)[0] == 0.5F);
  CHECK(cells->features.rows == 0);
  kpconv_index_destroy(index);
  kpconv_free(cells);
}

TEST_CASE("each thread has its own message") {
  check_fails(kpconv_synchronize(nullptr), "the context");
  std::thread([] { kpconv_model_save(nullptr, "model"); }).join();
  CHECK(std::string(kpconv_last_error()) == "the context must not be null");
}

TEST_CASE_METHOD(Line, "should_stop cancels a call and cannot use the busy context") {
  struct State {
    kpconv_context* context = nullptr;
    bool stop = true;
    kpconv_status inner = KPCONV_OK;
  } state;
  const auto should_stop = [](void* user) -> int32_t {
    State& seen = *static_cast<State*>(user);
    seen.inner = kpconv_synchronize(seen.context);
    return seen.stop;
  };
  const ContextPointer context =
      open({.device = "cpu", .threads = 1, .user = &state, .should_stop = should_stop});
  state.context = context.get();
  REQUIRE(kpconv_context_set_poll_interval(context.get(), INFINITY) == KPCONV_OK);
  CHECK(search(context.get()) == KPCONV_OK);

  REQUIRE(kpconv_context_set_poll_interval(context.get(), 0) == KPCONV_OK);
  check_fails(search(context.get()), "cancelled", KPCONV_CANCELLED);
  CHECK(state.inner == KPCONV_INVALID_ARGUMENT);
  const kpconv_checks* checks = nullptr;
  CHECK(kpconv_selftest(context.get(), &checks) == KPCONV_CANCELLED);

  state.stop = false;
  rows = {};
  REQUIRE(search(context.get()) == KPCONV_OK);
  CHECK(rows == nearest);
}

TEST_CASE("a caller's OpenMP runtime gives the same rows with a team of any size") {
  static unsigned team = 0;
  static int regions = 0;
  team = GENERATE(1U, 2U, 5U);
  regions = 0;
  const auto parallel = [](kpconv_work work, void* data, uint32_t /*threads*/, uint32_t /*flags*/) {
    ++regions;
    std::vector<std::jthread> others;
    for (unsigned member = 1; member < team; ++member) others.emplace_back(work, data);
    work(data);
  };
  constexpr int64_t count = 40000;
  std::vector<float> xyz(3 * count);
  for (size_t i = 0; i < xyz.size(); ++i) xyz[i] = std::sin(static_cast<float>(i * i % 100003));
  const kpconv_matrix points{xyz.data(), count, 3};
  // The loops of each cloud nest inside the loop over the clouds.
  const std::vector<int64_t> lengths = GENERATE(std::vector{count}, std::vector<int64_t>{count - 9000, 9000});
  const kpconv_int64s clouds{lengths.data(), std::ssize(lengths)};
  const kpconv_search_options options{sizeof options, clouds, clouds};
  const auto search = [&](const ContextPointer& context, std::vector<int32_t>& rows) {
    const kpconv_matrix table{rows.data(), count, 4, 0, KPCONV_INT32};
    return kpconv_radius_search(context.get(), &points, &points, 0.05, &options, &table);
  };

  std::vector<int32_t> expected(4 * count), found(4 * count);
  REQUIRE(search(open(), expected) == KPCONV_OK);
  const auto should_stop = [](void* stop) -> int32_t { return *static_cast<bool*>(stop) && regions > 0; };
  bool stop = true;
  const ContextPointer context =
      open({.device = "cpu", .user = &stop, .should_stop = should_stop, .openmp_parallel = parallel});
  REQUIRE(kpconv_context_set_poll_interval(context.get(), 0) == KPCONV_OK);
  const kpconv_status first = search(context, found);
  const kpconv_context_info* info = nullptr;
  REQUIRE(kpconv_context_describe(context.get(), &info) == KPCONV_OK);
  CHECK((regions > 0) == (info->threads > 1));
  // In a larger team, the others may leave the calling thread no work to stop in.
  if (info->threads > 1 && team == 1) CHECK(first == KPCONV_CANCELLED);
  kpconv_free(info);

  stop = false;
  REQUIRE(search(context, found) == KPCONV_OK);
  CHECK(std::ranges::equal(found, expected));
}

TEST_CASE("work that is cancelled at any point leaves its context and folder as they were") {
  std::vector<double> xyz;
  for (int i = 0; i < 400; ++i) xyz.insert(xyz.end(), {i % 20 * 0.5, i * 0.025, i % 7 * (i % 3) * 0.5});
  const kpconv_matrix points{xyz.data(), 400, 3, 0, KPCONV_FLOAT64};
  kpconv_model* model = nullptr;
  kpconv_cloud* made = nullptr;
  REQUIRE(kpconv_model_load(nullptr, nullptr, &model) == KPCONV_OK);
  REQUIRE(kpconv_cloud_create(&points, &made) == KPCONV_OK);
  const TemporaryFolder folder;
  const std::string path = folder / GENERATE("cloud.las", "cloud.txt");
  std::vector<int32_t> labels(400);
  const kpconv_matrix out{labels.data(), 400, 1, 0, KPCONV_INT32};

  const auto job = [&](kpconv_context* context) {
    std::filesystem::remove(path);
    kpconv_cloud* read = nullptr;
    kpconv_status status = kpconv_cloud_write(context, made, path.c_str());
    CHECK(std::filesystem::is_empty(folder.path()) == (status != KPCONV_OK));
    if (status == KPCONV_OK) status = kpconv_cloud_read(context, path.c_str(), nullptr, &read);
    if (status == KPCONV_OK) status = kpconv_model_segment(context, model, read, nullptr, &out);
    kpconv_cloud_destroy(read);
    return status;
  };
  REQUIRE(job(open().get()) == KPCONV_OK);
  const std::vector<int32_t> expected = labels;

  const auto count_down = [](void* left) -> int32_t { return --*static_cast<int*>(left) == 0; };
  int left = 0;
  for (int questions = 1; left <= 0; questions += 1 + questions / 3) {
    CAPTURE(questions);
    const ContextPointer context =
        open({.device = "cpu", .threads = 1, .user = &left, .should_stop = count_down});
    REQUIRE(kpconv_context_set_poll_interval(context.get(), 0) == KPCONV_OK);
    left = questions;
    const kpconv_status status = job(context.get());
    CHECK(status == (left > 0 ? KPCONV_OK : KPCONV_CANCELLED));
    if (status == KPCONV_OK) break;
    REQUIRE(job(context.get()) == KPCONV_OK);
    CHECK(labels == expected);
  }
  kpconv_cloud_destroy(made);
  kpconv_model_destroy(model);
}

TEST_CASE_METHOD(Line, "matrices stay on an OpenCL device between calls") {
  const kpconv_context_options options{.size = sizeof options, .device = "opencl"};
  kpconv_context* context = nullptr;
  if (kpconv_context_create(&options, &context) == KPCONV_DEVICE_UNAVAILABLE)
    skip_without_opencl(kpconv_last_error());
  const kpconv_matrix* uploaded = nullptr;
  const kpconv_matrix* found = nullptr;
  REQUIRE(kpconv_allocate(context, 3, 3, KPCONV_FLOAT32, &uploaded) == KPCONV_OK);
  REQUIRE(kpconv_copy(context, &points, uploaded) == KPCONV_OK);
  REQUIRE(kpconv_radius_search_padded(context, uploaded, uploaded, 1.5, nullptr, &found) == KPCONV_OK);
  CHECK(found->memory == KPCONV_DEVICE);
  REQUIRE(kpconv_copy(context, found, &table) == KPCONV_OK);
  CHECK(rows == Rows{0, 1, 1, 0, 2, -1});
  kpconv_context_destroy(context);
  kpconv_free(uploaded);
  kpconv_free(found);
}

}  // namespace kpconv::test
