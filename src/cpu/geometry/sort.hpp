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

namespace sorting {

/// Items whose keys lie in `[least, least + 2^bits)`, and as much room beside them.
template <class Item>
struct Bucket {
  Item* items;
  Item* room;
  int64_t size;
  Item minimum;  ///< In its place above the index.
  int bits;
};

/// Sorts from the lowest digit up, on one thread. Returns `items` or `room`, whichever holds the result.
template <class Item>
Item* sort_in_cache(Bucket<Item> bucket, int index_bits) {
  auto [from, to, size, minimum, bits] = bucket;
  if (size < 64) {
    std::sort(from, from + size);
    return from;
  }
  const int widest = std::min(tuning::max_radix_bits, static_cast<int>(std::bit_width(uint64_t(size))) - 1);
  const auto passes = static_cast<int>(divide_up(bits, widest));
  const auto digit_bits = static_cast<int>(divide_up(bits, std::max(passes, 1)));
  const uint32_t mask = (1U << digit_bits) - 1;
  uint32_t places[1 << tuning::max_radix_bits];
  for (int shift = index_bits; shift < index_bits + bits; shift += digit_bits) {
    std::fill_n(places, mask + 1, 0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) ++places[(from[i] - minimum) >> shift & mask];
    std::exclusive_scan(places, places + mask + 1, places, 0U);
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) to[places[(from[i] - minimum) >> shift & mask]++] = from[i];
    std::swap(from, to);
  }
  return from;
}

/// Deals the items by their highest digit into buckets of about `target`, and sorts each on its own. So they
/// pass through memory and between cores once, however many digits they have. `out` is `items` or `room`.
template <class Item>
void sort_bucket(const Workspace& work, const Bucket<Item>& whole, int index_bits, int64_t target,
                 Item* out) {
  if (whole.size <= 2 * target || whole.bits == 0) {
    const Item* sorted = sort_in_cache(whole, index_bits);
    if (sorted != out) std::copy_n(sorted, whole.size, out);
    return;
  }
  const int low_bits = std::max(whole.bits - tuning::max_radix_bits, 0);
  const int shift = index_bits + low_bits;
  const int64_t digits = int64_t{1} << (whole.bits - low_bits);
  const int64_t grain = std::max(tuning::light_grain, divide_up(whole.size, work.threads.count()));
  auto places = work.allocate<uint32_t>(divide_up(whole.size, grain), digits);
  work.threads.parallel_for(whole.size, grain, [=, &places](Chunk chunk) {
    const Bucket<Item> own = whole;
    uint32_t* counts = &places(chunk.index);
    std::fill_n(counts, digits, 0);
#pragma GCC unroll 4
    for (int64_t i = chunk.begin; i < chunk.end; ++i) ++counts[(own.items[i] - own.minimum) >> shift];
  });

  auto buckets = work.allocate<Bucket<Item>>(digits);
  int64_t bucket_count = 0;
  uint32_t next = 0;
  for (int64_t digit = 0, first_digit = 0; digit < digits; ++digit) {
    const uint32_t first = next;
    for (int64_t chunk = 0; chunk < places.rows(); ++chunk) next += std::exchange(places(chunk, digit), next);
    if (next == first) continue;
    if (bucket_count == 0 || buckets(bucket_count - 1).size + (next - first) > target) {
      first_digit = digit;
      buckets(bucket_count++) = {whole.room + first, whole.items + first, 0,
                                 whole.minimum + (Item(digit) << shift)};
    }
    buckets(bucket_count - 1).size += next - first;
    buckets(bucket_count - 1).bits =
        low_bits + static_cast<int>(std::bit_width(uint64_t(digit - first_digit)));
  }

  work.threads.parallel_for(whole.size, grain, [=, &places](Chunk chunk) {
    const Bucket<Item> own = whole;
    uint32_t* place = &places(chunk.index);
#pragma GCC unroll 4
    for (int64_t i = chunk.begin; i < chunk.end; ++i)
      own.room[place[(own.items[i] - own.minimum) >> shift]++] = own.items[i];
  });
  work.threads.parallel_for(bucket_count, 1, [&](Chunk chunk) {
    const Bucket<Item>& bucket = buckets(chunk.index);
    sort_bucket(work, bucket, index_bits, target, out + (bucket.items - whole.room));
  });
}

}  // namespace sorting

/// A stable radix sort on the `key_bits` above the index. No item has a bit above those.
template <class Item>
void sort_items(const Workspace& work, Array<Item>& items, int index_bits, int key_bits) {
  const int64_t size = items.rows();
  auto room = work.allocate<Item>(size);
  const int64_t target =
      std::clamp(size / (4 * work.threads.count()), tuning::min_bucket, tuning::max_bucket);
  sorting::sort_bucket<Item>(work, {items.data(), room.data(), size, 0, key_bits}, index_bits, target,
                             room.data());
  std::swap(items, room);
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
