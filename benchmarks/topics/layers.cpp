/// The layers around the convolutions, and the other parts of a training step.

#include <fmt/format.h>

#include <kpconv/layers.hpp>

#include "core/context_state.hpp"
#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

/// Random values on the device.
std::shared_ptr<Array<float>> values(Context& context, int64_t rows, int64_t cols) {
  return on_device(context, random_matrix(rows, cols, 1));
}

/// The work that depends on the cloud, with 32 channels.
struct OnCloud {
  OnCloud(Suite& suite, const Workload& w)
      : context(suite.context),
        table(on_device(context, suite.layer(w, 32).table)),
        cells(grid_subsample(context, *on_device(context, w.crop), 2 * w.cell)),
        pooled(values(context, cells.points.rows(), 32)) {}

  Context& context;
  std::shared_ptr<Array<int32_t>> table;
  Subsampled<float> cells;
  std::shared_ptr<Array<float>> pooled;
  std::shared_ptr<Array<float>> x = values(context, crop_size, 32);
  std::shared_ptr<Array<float>> gradient = values(context, crop_size, 32);
  std::shared_ptr<Array<float>> out = values(context, crop_size, 32);
  std::shared_ptr<Array<float>> weights = values(context, 32, 32);
  std::shared_ptr<Array<float>> mean = values(context, 1, 32);
};

void add_on_cloud(Suite& suite, const Workload& w) {
  const auto time = [&](const std::string& work, void (*run)(OnCloud&)) {
    add(fmt::format("{}/{}/ours", w.name, work), [&, run] {
      return ours(suite.context, crop_size, [run, in = std::make_shared<OnCloud>(suite, w)] { run(*in); });
    });
  };
  time("linear32", [](OnCloud& in) { linear(in.context, *in.x, *in.weights, {}, *in.out); });
  add(w.name + "/linear32/floor", [&] { return floor_of(suite.context, {{crop_size, 32, 32}}); });
  time("max_pool32", [](OnCloud& in) { max_pool(in.context, *in.x, *in.table, Padding::zero, *in.out); });
  time("max_pool_backward32", [](OnCloud& in) {
    max_pool_backward(in.context, *in.x, *in.table, Padding::zero, *in.gradient, *in.out);
  });
  time("upsample32", [](OnCloud& in) { nearest_upsample(in.context, *in.x, *in.table, *in.out); });
  time("upsample_backward32", [](OnCloud& in) {
    nearest_upsample_backward(in.context, in.cells.inverse, *in.gradient, *in.pooled);
  });
  time("pool_cells32",
       [](OnCloud& in) { pool_cells(in.context, *in.x, in.cells.inverse, CellPooling::max, *in.pooled); });
  time("pool_cells_backward32", [](OnCloud& in) {
    pool_cells_backward(in.context, *in.x, in.cells.inverse, CellPooling::max, *in.pooled, *in.out);
  });
  time("average32", [](OnCloud& in) { global_average(in.context, *in.x, {}, *in.mean); });
  time("average_backward32", [](OnCloud& in) { global_average_backward(in.context, {}, *in.mean, *in.out); });
  time("reverse_table", [](OnCloud& in) {
    state_of(in.context).backend().indexing->reverse_table({*in.table, crop_size});
  });
}

/// The work that depends only on a matrix's shape.
struct OnShape {
  Context& context;
  int64_t rows;
  int64_t channels;
  Backend& backend = state_of(context).backend();
  std::shared_ptr<Array<float>> x = values(context, rows, channels);
  std::shared_ptr<Array<float>> gradient = values(context, rows, channels);
  std::shared_ptr<Array<float>> out = values(context, rows, channels);
  std::shared_ptr<Array<float>> weights = values(context, channels, channels);
  std::shared_ptr<Array<float>> weight_gradient = values(context, channels, channels);
  std::shared_ptr<Array<float>> scale = values(context, 1, channels);
  std::shared_ptr<Array<float>> scale_gradient = values(context, 1, channels);
};

void add_on_shape(Context& context, int64_t rows, int64_t channels) {
  const auto time = [&](const std::string& work, void (*run)(OnShape&)) {
    add(fmt::format("shapes/{}/{}x{}", work, rows, channels), [=, &context] {
      return ours(context, rows,
                  [run, in = std::make_shared<OnShape>(OnShape{context, rows, channels})] { run(*in); });
    });
  };
  time("batch_norm", [](OnShape& in) { batch_norm_training(in.context, *in.x, {}, {*in.scale}, *in.out); });
  time("batch_norm_backward", [](OnShape& in) {
    batch_norm_training_backward(in.context, *in.x, {*in.scale}, *in.gradient, {*in.out, *in.scale_gradient});
  });
  time("group_norm", [](OnShape& in) { group_norm(in.context, *in.x, 4, {*in.scale}, *in.out); });
  time("linear_backward", [](OnShape& in) {
    linear_backward(in.context, *in.x, *in.weights, *in.gradient, {*in.out, *in.weight_gradient});
  });
  time("multiply_transposed", [](OnShape& in) {
    in.backend.gemm->multiply_transposed({*in.x, *in.gradient, *in.weight_gradient});
  });
  time("transpose", [](OnShape& in) { in.backend.gemm->transpose({*in.weights, 1, *in.weight_gradient}); });
}

Work loss(Context& context, int64_t classes) {
  Array<int32_t> codes(crop_size, 1);
  for (int64_t row = 0; row < crop_size; ++row) codes(row) = static_cast<int32_t>(row % classes);
  return ours(context, crop_size,
              [&context, logits = values(context, crop_size, classes), labels = on_device(context, codes),
               weights = values(context, 1, classes), sum = values(context, 1, 1),
               out = values(context, crop_size, classes)] {
                state_of(context).backend().training->cross_entropy({*logits, *labels, *weights, *sum, *out});
              });
}

Work adam(Context& context, int64_t count) {
  return ours(context, 0,
              [&context, gradient = values(context, count, 1), first = values(context, count, 1),
               second = on_device(context, ones(count)), parameters = values(context, count, 1)] {
                state_of(context).backend().training->adam_step(
                    {{0.9F, 0.999F, 1, 1e-3F, 1e-8F}, *gradient, *first, *second, *parameters});
              });
}

void add_timings(Suite& suite, const Workload& w) {
  add_on_cloud(suite, w);
  if (&w != &suite.workloads.back()) return;
  // Those of the narrow network's first, middle and last levels.
  for (const auto& [rows, channels] : {std::pair{30000, 8}, {30000, 32}, {2500, 128}, {200, 512}})
    add_on_shape(suite.context, rows, channels);
  add("shapes/cross_entropy/30000x8", [&] { return loss(suite.context, 8); });
  add("shapes/adam_step/1000000x1", [&] { return adam(suite.context, 1'000'000); });
}

const Registered topic({"layers", add_timings});

}  // namespace
}  // namespace kpconv::bench
