#include <kpconv/search.hpp>

#include "ops/call.hpp"

namespace kpconv {
namespace {

void check_count(int64_t count) {
  require(count >= 0 && count <= INT32_MAX, "the number of samples must be between 0 and {}, but is {}",
          INT32_MAX, count);
}

std::vector<int64_t> first_rows(const Batch& batch, const Lengths& starts) {
  require(starts.empty() || std::ssize(starts) == batch.clouds(), "there are {} starts for {} clouds",
          starts.size(), batch.clouds());
  std::vector<int64_t> rows(batch.starts.begin(), batch.starts.end() - 1);
  for (size_t cloud = 0; cloud < starts.size(); ++cloud) {
    const int64_t length = batch.starts[cloud + 1] - batch.starts[cloud];
    require(starts[cloud] == 0 || (starts[cloud] > 0 && starts[cloud] < length),
            "the start of cloud {} is {}, but it has {} points", cloud, starts[cloud], length);
    rows[cloud] += starts[cloud];
  }
  return rows;
}

}  // namespace

void farthest_point_sample(Context& context, View<const float> points, const Lengths& counts,
                           const FarthestPointOptions& options, View<int32_t> out) {
  Call call(context);
  const Batch batch{call.points(points, "the points"),
                    cloud_starts(options.lengths, points.rows, "lengths", call.state.cloud_starts[0])};
  const std::vector<int64_t> firsts = first_rows(batch, options.starts);
  require(std::ssize(counts) == batch.clouds(), "there are {} counts for {} clouds", counts.size(),
          batch.clouds());
  std::vector<int64_t>& out_starts = call.state.cloud_starts[1];
  out_starts.assign(1, 0);
  for (const int64_t count : counts) {
    check_count(count);
    out_starts.push_back(out_starts.back() + count);
  }
  call.backend.sampling->farthest_points(
      {batch, firsts, out_starts, call.output(out, "the output", out_starts.back(), 1)});
  call.finish();
}

Array<int32_t> farthest_point_sample(Context& context, View<const float> points, int64_t count,
                                     const FarthestPointOptions& options) {
  check_count(count);
  const Lengths counts(std::max<size_t>(options.lengths.size(), 1), count);
  check_shape(std::ssize(counts) * count, 1, "the output", any_size, 1);
  auto rows = make_result<int32_t>(context, points.memory, std::ssize(counts) * count, 1);
  farthest_point_sample(context, points, counts, options, rows);
  return rows;
}

}  // namespace kpconv
