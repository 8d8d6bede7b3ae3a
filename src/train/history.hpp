#pragma once

#include <string>
#include <vector>

#include <kpconv/model.hpp>

namespace kpconv {

/// The steps since the entry before.
struct LogEntry {
  double step = 0;
  double seconds = 0;
  double points = 0;  ///< Since the run began.
  double rate = 0;
  double loss = 0;           ///< The mean.
  std::vector<double> ious;  ///< After a validation: the mean, then each class's, which may be NaN.
};

std::string log_as_csv(const std::vector<LogEntry>& log, const std::vector<ClassInfo>& classes);

/// The loss and the IoUs over the steps.
std::string log_as_svg(const std::vector<LogEntry>& log, const std::vector<ClassInfo>& classes);

}  // namespace kpconv
