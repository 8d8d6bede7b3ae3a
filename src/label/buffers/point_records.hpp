#pragma once

/// What labelling keeps of a point: a record of doubles.

#include "core/threads.hpp"
#include "label/scan.hpp"

namespace kpconv::survey {

/// After x, y and z in metres come the point's row in its batch, and the features from its fields or, for an
/// airborne model, its `airborne::Signal`.
enum RecordColumn { row_column = 3, first_field = 4 };

int64_t record_width(const ModelInfo& model);

/// A record for each finite point that is not `left_out`, if that has an entry for it. `cloud` is the
/// points', or null. Messages count rows from `first_row`.
struct PointRecords {
  PointRecords(const Threads& threads, const ModelInfo& model, View<const double> points, const Cloud* cloud,
               const std::vector<bool>& left_out, int64_t first_row);

  Array<double> room;
  View<const double> rows;
};

/// Throws for an airborne model and records that are no airborne survey, unless the options force it.
void check_suitable(const ModelInfo& model, const SegmentOptions& options, View<const double> records);

}  // namespace kpconv::survey
