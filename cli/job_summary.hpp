#pragma once

#include <chrono>

#include <kpconv/survey.hpp>

namespace kpconv::cli {

/// What `segment` prints at its end. The job's time counts from when this is made.
class JobSummary {
 public:
  JobSummary(const Context& context, const ModelInfo& model,
             const std::map<std::int32_t, std::int32_t>& recode);

  void print(const std::vector<FileReport>& reports) const;
  void print_as_json(const std::vector<FileReport>& reports) const;

  const std::vector<ClassInfo>& classes() const { return written_; }

 private:
  double seconds() const;
  std::vector<std::string> devices() const;

  const Context& context_;
  std::vector<ClassInfo> written_;  ///< The model's classes under the codes that they get, each once.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace kpconv::cli
