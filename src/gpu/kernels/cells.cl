// The reverse of a table, and pooling over cells.

// A thread for each entry. Sorted, the keys group the table's rows by the support that they name, with
// padding last.
KERNEL(block_size)
void entry_keys(TABLE_PARAMETERS, int entries, int support_count, GLOBAL uint* keys, GLOBAL int* rows) {
  if (item_index() >= entries) return;
  const int index = (int)item_index();
  const int row = index / width;
  keys[index] = min((uint)row_entries(TABLE_ARGUMENTS, row)[index - row * width], (uint)support_count);
  rows[index] = row;
}

// A thread for each support and one more, which finds where its sorted keys begin.
KERNEL(block_size)
void find_key_starts(GLOBAL const int* keys, int entries, int support_count, GLOBAL int* starts) {
  const int64 support = item_index();
  if (support > support_count) return;
  const bool first = entries == 0 || keys[0] >= support;
  starts[support] = first ? 0 : segment_of(keys, entries, support - 1) + 1;
}

// A thread for each float4 of a cell. It takes the maximum, or else the sum or the mean.
KERNEL(block_size)
void pool_cells(TABLE_PARAMETERS, int cells, int takes_max, int takes_mean, GLOBAL const float* features,
                int64 features_stride, int channels, TARGET_PARAMETERS(out)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= cells) return;
  GLOBAL const int* members = row_entries(TABLE_ARGUMENTS, vec.row);
  const int count = row_length(TABLE_ARGUMENTS, vec.row);
  float4 pooled = splat(takes_max && count > 0 ? -INFINITY : 0.0f);
  for (int member = 0; member < count; ++member) {
    const float4 values = load_float4_at(features, features_stride, members[member], vec);
    pooled = takes_max ? larger(pooled, values) : plus(pooled, values);
  }
  put_float4(TARGET_ARGUMENTS(out), vec, takes_mean ? float4_over_count(pooled, max(count, 1)) : pooled);
}

// A thread for each float4.
KERNEL(block_size)
void copy_columns(GLOBAL const float* from, int64 from_stride, int64 first_column, int rows, int channels,
                  TARGET_PARAMETERS(out)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row < rows)
    put_float4(TARGET_ARGUMENTS(out), vec, load_float4_at(from + first_column, from_stride, vec.row, vec));
}
