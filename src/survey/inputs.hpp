#pragma once

/// Opening a survey's inputs, and finding where they lie.

#include "survey/records.hpp"
#include "survey/rules.hpp"

namespace kpconv::survey {

/// Thrown when a file has points outside the bounds that the job was planned by.
struct WrongBounds : std::exception {};

class Inputs {
 public:
  Inputs(Context& context, const SurveyOptions& options, const Rules& rules, const Records& records,
         bool trusts_headers)
      : context_(context),
        options_(options),
        rules_(rules),
        records_(records),
        trusts_headers_(trusts_headers) {}

  bool trusts_headers() const { return trusts_headers_; }

  /// Throws if the model cannot label the file.
  CloudReader open(const SurveyFile& file) const;

  /// The box is empty for a file that is joined to no other. `stamp` is the input's.
  Extent extent(const SurveyFile& file, const std::string& stamp, bool may_join) const;

  /// Reads the file, unless a record has it.
  Footprint footprint(const SurveyFile& file, const std::string& stamp, double cell) const;

  /// Calls `take` with each batch's number, the batch and its records, and returns the box round those. It
  /// may keep the batch. The next one is decoded meanwhile.
  Box read(CloudReader& reader, const std::function<void(int, Cloud&, View<const double>)>& take) const;

 private:
  Context& context_;
  const SurveyOptions& options_;
  const Rules& rules_;
  const Records& records_;
  bool trusts_headers_;
};

}  // namespace kpconv::survey
