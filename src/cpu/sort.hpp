#pragma once

/// Sorting points by cell. An item is a cell's key above a point's index, so a sort moves one word a point.

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "cpu/tuning.hpp"
#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// The bits of an item that hold an index. At least 12, so that keys fit a double's 52.
inline int index_bits_for(int64_t count) {
  return std::max(12, static_cast<int>(std::bit_width(static_cast<uint64_t>(count))));
}

/// A stable radix sort on the `key_bits` above the index.
template <class Item>
void sort_items(const Workspace& work, Array<Item>& items, int index_bits, int key_bits) {
  const int64_t size = items.rows();
  if (size < 64) return std::sort(items.begin(), items.end());
  const int widest = std::min(tuning::most_radix_bits, static_cast<int>(std::bit_width(uint64_t(size))) - 1);
  const auto passes = static_cast<int>(divide_up(key_bits, widest));
  const auto digit_bits = static_cast<int>(divide_up(key_bits, std::max(passes, 1)));
  const int64_t digits = int64_t{1} << digit_bits;
  const int64_t grain = std::max(tuning::light_grain, divide_up(size, work.threads.count()));
  const int64_t chunks = divide_up(size, grain);
  auto places = work.allocate<uint32_t>(chunks, digits);
  auto moved = work.allocate<Item>(size);

  for (int pass = 0; pass < passes; ++pass) {
    const auto digit_of = [shift = index_bits + pass * digit_bits, mask = digits - 1](Item item) {
      return static_cast<int64_t>(item >> shift) & mask;
    };
    work.threads.parallel_for(size, grain, [&](Chunk chunk) {
      const auto digit = digit_of;
      const Item* from = items.data();
      uint32_t* counts = &places(chunk.index);
      std::fill_n(counts, digits, 0);
#pragma GCC unroll 4
      for (int64_t i = chunk.begin; i < chunk.end; ++i) ++counts[digit(from[i])];
    });
    uint32_t next = 0;
    for (int64_t digit = 0; digit < digits; ++digit) {
      for (int64_t chunk = 0; chunk < chunks; ++chunk) next += std::exchange(places(chunk, digit), next);
    }
    work.threads.parallel_for(size, grain, [&](Chunk chunk) {
      const auto digit = digit_of;
      const Item* from = items.data();
      Item* to = moved.data();
      uint32_t* place = &places(chunk.index);
#pragma GCC unroll 4
      for (int64_t i = chunk.begin; i < chunk.end; ++i) to[place[digit(from[i])]++] = from[i];
    });
    std::swap(items, moved);
  }
}

/// Writes where each run of equal keys begins among the first `size` sorted items, and returns how many there
/// are. `starts` needs room for `size`.
template <class Item>
int64_t find_runs(const Workspace& work, const Item* items, int64_t size, int index_bits, int32_t* starts) {
  const int64_t chunks = divide_up(size, tuning::light_grain);
  auto found = work.allocate<int32_t>(size);
  auto first_run = work.allocate<int64_t>(chunks + 1);
  work.threads.parallel_for(size, tuning::light_grain, [=, &found, &first_run](Chunk chunk) {
    const int shift = index_bits;
    int32_t* out = &found(chunk.begin);
    int64_t count = 0;
    Item previous = chunk.begin == 0 ? ~Item{0} : items[chunk.begin - 1] >> shift;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const Item key = items[i] >> shift;
      out[count] = static_cast<int32_t>(i);
      count += key != previous;
      previous = key;
    }
    first_run(chunk.index + 1) = count;
  });
  first_run(0) = 0;
  std::partial_sum(first_run.begin(), first_run.end(), first_run.begin());
  work.threads.parallel_for(size, tuning::light_grain, [&](Chunk chunk) {
    const int64_t first = first_run(chunk.index);
    std::copy_n(&found(chunk.begin), first_run(chunk.index + 1) - first, starts + first);
  });
  return first_run(chunks);
}

}  // namespace kpconv::cpu
