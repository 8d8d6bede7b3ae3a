/// A counting sort of a table's entries. Parts of the table count and place their own, so the result does not
/// depend on how many parts there are.

#include "cpu/layers/reverse_table.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Padding is sorted too, after the supports, which needs no branch. Several buckets keep a run of it from
/// waiting on one counter.
constexpr uint32_t padding_buckets = 8;

/// Calls `visit(bucket, row)` for each entry of the chunk's rows.
template <class Visit>
void for_entries(View<const int32_t> table, Chunk chunk, uint32_t support_count, const Visit& visit) {
  for (int64_t row = chunk.begin; row < chunk.end; ++row) {
    const int32_t* entries = table.row(row);
#pragma GCC unroll 4
    for (int64_t i = 0; i < table.cols; ++i) {
      const uint32_t padding = support_count + static_cast<uint32_t>(i) % padding_buckets;
      visit(std::min(static_cast<uint32_t>(entries[i]), padding), static_cast<int32_t>(row));
    }
  }
}

/// Turns each part's counts into the places of its first entries. The first part's are the buckets' starts.
void place_parts(const Workspace& work, View<int32_t> counts, int32_t* starts) {
  const int64_t grain = tuning::light_grain;
  auto firsts = work.allocate<int32_t>(divide_up(counts.cols, grain));
  work.threads.parallel_for(counts.cols, grain, [&](Chunk chunk) {
    int32_t total = 0;
    for (int64_t part = 0; part < counts.rows; ++part)
      total = std::accumulate(counts.row(part) + chunk.begin, counts.row(part) + chunk.end, total);
    firsts(chunk.index) = total;
  });
  std::exclusive_scan(firsts.begin(), firsts.end(), firsts.begin(), 0);
  work.threads.parallel_for(counts.cols, grain, [&](Chunk chunk) {
    int32_t place = firsts(chunk.index);
    for (int64_t bucket = chunk.begin; bucket < chunk.end; ++bucket) {
      starts[bucket] = place;
      for (int64_t part = 0; part < counts.rows; ++part) place += std::exchange(counts(part, bucket), place);
    }
  });
}

}  // namespace

Cells reverse_table(const Workspace& work, View<const int32_t> table, int64_t support_count) {
  const int64_t entries = table.rows * table.cols;
  const int64_t buckets = support_count + padding_buckets;
  Cells cells{support_count, work.allocate<int32_t>(entries), work.allocate<int32_t>(buckets)};

  // Each part has a counter for every bucket, so more parts than this would cost more than they share.
  const int64_t useful_parts = std::min(entries / tuning::light_grain, 4 * entries / buckets);
  const int64_t parts = std::clamp<int64_t>(useful_parts, 1, work.threads.count());
  const int64_t grain = std::max<int64_t>(divide_up(table.rows, parts), 1);
  auto counts = work.allocate<int32_t>(divide_up(table.rows, grain), buckets);
  work.threads.parallel_for(table.rows, grain, [&](Chunk chunk) {
    int32_t* own = &counts(chunk.index);
    std::fill_n(own, buckets, 0);
    for_entries(table, chunk, support_count, [own](uint32_t bucket, int32_t /*row*/) { ++own[bucket]; });
  });
  place_parts(work, counts, cells.starts.data());
  work.threads.parallel_for(table.rows, grain, [&](Chunk chunk) {
    int32_t* places = &counts(chunk.index);
    int32_t* members = cells.members.data();
    for_entries(table, chunk, support_count,
                [=](uint32_t bucket, int32_t row) { members[places[bucket]++] = row; });
  });
  return cells;
}

}  // namespace kpconv::cpu
