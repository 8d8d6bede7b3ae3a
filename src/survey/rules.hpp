#pragma once

/// Which points the network sees, and what is written for each.

#include <span>

#include <kpconv/survey.hpp>

#include "label/buffers/round.hpp"

namespace kpconv::survey {

class Rules {
 public:
  /// Throws `invalid_argument` for options that do not suit the model.
  Rules(const Threads& threads, const ModelInfo& model, const SurveyOptions& options);

  Extras extras() const { return {keeps_scores_ ? std::ssize(codes_) : 0, options_.height}; }

  bool adds_fields() const { return keeps_scores_ || options_.height; }

  /// Whether a file has a confidence or probabilities. They would describe its old labels, so they are
  /// written anew, for which `keep_scores` must be called before any labelling.
  bool has_scores(const Cloud& header) const;
  void keep_scores() { keeps_scores_ = true; }

  /// Throws if a file cannot be labelled by the model, or not be written. Warns of options that miss.
  void check_input(const Cloud& header) const;
  void check_output(const detail::ContextState& context, const Cloud& header, const SurveyFile& file) const;

  /// A record for each point that the network sees.
  PointRecords records_of(const Cloud& batch, int64_t first_row) const;
  void check_first_batch(const Cloud& batch, View<const double> records) const;

  /// Sets the batch's fields from its results, and counts its points.
  void apply(Cloud& batch, std::span<const ScratchStore::Item> results, FileReport& report) const;

 private:
  std::vector<bool> skipped(const Cloud& batch, std::span<const int32_t> classes) const;
  bool protects(int32_t existing) const;

  const Threads& threads_;
  const ModelInfo& model_;
  const SurveyOptions& options_;
  std::vector<int32_t> codes_;  ///< What each class is written as.
  bool keeps_scores_ = options_.confidence || options_.probabilities;
};

}  // namespace kpconv::survey
