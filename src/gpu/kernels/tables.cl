// Tables of rows, padded or ragged.

FUNCTION bool is_row(int entry, int rows) { return (uint)entry < (uint)rows; }

// With `row_starts` the table is the members of `Cells`, and its rows have any length.
#define TABLE_PARAMETERS GLOBAL const int *table, int64 table_stride, int width, GLOBAL const int *row_starts
#define TABLE_ARGUMENTS table, table_stride, width, row_starts

FUNCTION GLOBAL const int* row_entries(TABLE_PARAMETERS, int64 row) {
  return table + (row_starts ? (int64)row_starts[row] : row * table_stride);
}

FUNCTION int row_length(TABLE_PARAMETERS, int64 row) {
  return row_starts ? row_starts[row + 1] - row_starts[row] : width;
}
