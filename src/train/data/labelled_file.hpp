#pragma once

#include <kpconv/training.hpp>

#include "label/scan.hpp"

namespace kpconv {

/// Stands for a set of codes. The function is its own inverse.
constexpr int32_t set_code(int64_t index) { return static_cast<int32_t>(-2 - index); }

/// Part of a file, as the network sees it.
struct LabelledBatch {
  const Cloud& cloud;
  Array<double> points;  ///< NaN for noise and withheld points, which labelling hides too.
  std::vector<int32_t>
      codes;  ///< Recoded; -1 where ignored or hidden; `set_code(i)` for entry i of `one_of`.

  Scan scan(const ModelInfo& model = {}) const { return {points.view(), &cloud, model}; }
};

/// Returns whether to go on.
using LabelledReader = std::function<bool(const LabelledBatch&)>;

/// Shows `read` the file, in batches of about `points`. Refuses a file without labels. All errors but a full
/// disk, those of `read` too, name the file. Returns its number of points.
int64_t read_labelled(Context& context, const LabelledFile& file, const TrainingOptions& options,
                      int64_t points, const LabelledReader& read);

}  // namespace kpconv
