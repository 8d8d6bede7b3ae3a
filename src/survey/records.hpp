#pragma once

/// What a job notes beside its outputs, so that it need not be done again.

#include <optional>
#include <string>

#include "survey/footprint.hpp"
#include "survey/layout.hpp"

namespace kpconv::survey {

/// Changes when the file does: a hash of its size, its time and both its ends, and of a KITTI file's
/// partner's.
std::string stamp_of(const std::filesystem::path& path);

/// Keys are made of these, so that they stay short.
std::string hashed(std::string_view text);

/// All the options that change what is written, as text.
std::string settings_of(const SurveyOptions& options);

struct Extent {
  int64_t points = 0;
  Box box;
  int crs = 0;              ///< The EPSG code of its horizontal system, or 0.
  bool has_scores = false;  ///< An earlier job's confidence or probabilities. Such an extent is not kept.
};

/// What a job signs its outputs with.
constexpr const char* signer = "segment";

/// Each record holds for one key, a text that names all that it depends on. One that is absent, damaged or
/// cannot be written only costs time.
class Records {
 public:
  /// Without a folder it keeps nothing.
  explicit Records(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Of all the records that a file may have.
  std::vector<std::filesystem::path> paths_of(const SurveyFile& file) const;

  std::optional<Extent> extent(const SurveyFile& file, const std::string& key) const;
  void keep(const SurveyFile& file, const std::string& key, const Extent& extent) const;

  Footprint footprint(const SurveyFile& file, const std::string& key) const;
  void keep(const SurveyFile& file, const std::string& key, const Footprint& footprint) const;

  /// Whether a job has written this output, whatever has happened to it since.
  bool knows(const SurveyFile& file) const;
  /// Whether the output is absent, or as a job wrote it.
  bool may_replace(const SurveyFile& file) const;

  /// The report of an output that is still as it was written.
  std::optional<FileReport> report(const SurveyFile& file, const std::string& key) const;
  /// Keeps the report round `finish`, which makes the output appear, so that a kill between the two loses
  /// neither.
  void keep(const std::string& key, const FileReport& report, const std::function<void()>& finish) const;

 private:
  std::vector<double> read(const std::string& name, const std::string& key) const;
  void write(const std::string& name, const std::string& key, const std::vector<double>& numbers) const;

  std::filesystem::path folder_;
};

}  // namespace kpconv::survey
