// The scan and the radix sort that CUB gives CUDA.

// Replaces each block's `block_size * scan_items` values by their exclusive sums, and records their total.
KERNEL(block_size) void scan_blocks(GLOBAL int* values, int64 count, GLOBAL int* totals) {
  LOCAL_ARRAY int thread_totals[block_size];
  const int64 begin = item_index() * scan_items;
  const int64 end = min(begin + scan_items, count);
  int total = 0;
  for (int64 index = begin; index < end; ++index) total += values[index];
  thread_totals[thread_index()] = total;
  block_barrier();

  int sum = 0;
  for (int thread = 0; thread < thread_index(); ++thread) sum += thread_totals[thread];
  for (int64 index = begin; index < end; ++index) {
    const int value = values[index];
    values[index] = sum;
    sum += value;
  }
  if (thread_index() == block_size - 1) totals[block_index()] = sum;
}

KERNEL(block_size) void scan_add_blocks(GLOBAL int* values, int64 count, GLOBAL const int* block_sums) {
  if (item_index() < count) values[item_index()] += block_sums[item_index() / (block_size * scan_items)];
}

// A pass of the sort gives each thread a run of `sort_items` keys. `counts` is `[sort_digits, runs]`, so its
// exclusive sum is where each run's keys with each digit go, and equal digits keep their order.
KERNEL(block_size)
void sort_count(GLOBAL const uint* keys, int64 count, int shift, uint mask, int64 runs, GLOBAL int* counts) {
  LOCAL_ARRAY int found[sort_digits][block_size];
  const int64 run = item_index();
  if (run >= runs) return;
  for (int digit = 0; digit < sort_digits; ++digit) found[digit][thread_index()] = 0;
  const int64 end = min((run + 1) * sort_items, count);
  for (int64 index = run * sort_items; index < end; ++index)
    ++found[keys[index] >> shift & mask][thread_index()];
  for (int digit = 0; digit < sort_digits; ++digit) counts[digit * runs + run] = found[digit][thread_index()];
}

KERNEL(block_size)
void sort_move(GLOBAL const uint* keys, GLOBAL const int* values, int64 count, int shift, uint mask,
               int64 runs, GLOBAL const int* places, GLOBAL uint* moved_keys, GLOBAL int* moved_values) {
  LOCAL_ARRAY int next[sort_digits][block_size];
  const int64 run = item_index();
  if (run >= runs) return;
  for (int digit = 0; digit < sort_digits; ++digit) next[digit][thread_index()] = places[digit * runs + run];
  const int64 end = min((run + 1) * sort_items, count);
  for (int64 index = run * sort_items; index < end; ++index) {
    const uint key = keys[index];
    const int place = next[key >> shift & mask][thread_index()]++;
    moved_keys[place] = key;
    moved_values[place] = values[index];
  }
}
