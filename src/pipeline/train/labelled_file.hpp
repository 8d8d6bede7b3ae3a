#pragma once

#include <span>

#include <kpconv/training.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// `codes` are recoded, and -1 where ignored. Returns whether to go on.
using LabelledReader = std::function<bool(const Cloud& batch, std::span<const int32_t> codes)>;

/// Shows `read` the file, in batches of about `points`. Refuses a file without labels. All errors but a full
/// disk, those of `read` too, name the file. Returns its number of points.
int64_t read_labelled(Context& context, const LabelledFile& file, const TrainingOptions& options,
                      int64_t points, const LabelledReader& read);

}  // namespace kpconv
