#pragma once

#include "core/backend/arrays.hpp"

namespace kpconv {

struct TableArgs {
  View<const int32_t> table;
  int64_t support_count;
  bool may_defer = false;  ///< For `find_bad_row`: the table is the caller's own device memory.
};

/// Fills the columns of `out` from `first_column` on with the rows that column 0 of `rows` picks, or zeros
/// for padding. Without `rows`, row i is copied to row i.
struct GatherRowsArgs {
  Features features;
  View<const int32_t> rows;
  int64_t first_column;
  FeaturesOut out;
};

/// The columns of `from`, from `first_column` on, as many as `out` has.
struct CopyColumnsArgs {
  Features from;
  int64_t first_column;
  Target out;
};

/// The column of each row's largest value, the lowest on a tie, or -1 if a value is not finite.
struct ArgmaxArgs {
  Features values;
  View<int32_t> out;
};

/// One side is float32, and the other has 16 bits. It rounds to the nearest, and to infinity past the
/// largest.
struct ConvertArgs {
  Features from;
  FeaturesOut out;
};

class IndexingOps {
 public:
  virtual ~IndexingOps() = default;

  /// The first row with an entry outside `[-1, support_count]`, or -1. Under `defer_table_checks` it may
  /// return -1 without waiting.
  virtual int64_t find_bad_row(const TableArgs& args) = 0;

  /// Throws what such a check has found since.
  virtual void report_bad_table() {}

  /// For each support, the rows that name it, ascending and as often as they do. A support that none names is
  /// an empty cell. The table has fewer than 2³¹ entries.
  virtual Cells reverse_table(const TableArgs& args) = 0;

  virtual void gather_rows(const GatherRowsArgs& args) = 0;
  virtual void copy_columns(const CopyColumnsArgs& args) = 0;
  virtual void convert(const ConvertArgs& args) = 0;
  virtual void argmax(const ArgmaxArgs& args) = 0;
};

}  // namespace kpconv
