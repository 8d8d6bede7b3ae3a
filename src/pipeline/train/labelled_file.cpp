#include "pipeline/train/labelled_file.hpp"

#include <set>

#include "core/fail.hpp"
#include "core/system.hpp"
#include "pipeline/las_codes.hpp"
#include "pipeline/scores.hpp"

namespace kpconv {

int64_t read_labelled(Context& context, const LabelledFile& file, const TrainingOptions& options,
                      int64_t points, const LabelledReader& read) {
  CloudReader reader(context, file.path, file.reading);
  if (reader.size() == 0) return 0;
  const std::string name = file.path.string();
  if (class_field(reader.header()) == nullptr) {
    fail(ErrorCode::invalid_file, "{} has no labels: there is no field 'classification'", name);
  }
  const bool las = reader.header().has_las_classes();
  std::set<int32_t> ignored(options.ignored_codes.begin(), options.ignored_codes.end());
  if (las && options.classes.empty()) ignored.insert({0, noise_codes[0], noise_codes[1]});

  // LAS keeps 0 for points that were never classified, unless the user gives it a meaning.
  const bool zero_counts = !las || file.recode.contains(0) || classes_by_code(options.classes).contains(0);
  bool classified = false;
  int64_t first_row = 0;
  while (const std::optional<Cloud> batch = reader.next(points)) {
    try {
      std::vector<int32_t> codes = labels_of(*batch);
      for (int32_t& code : codes) {
        classified = classified || code > 0 || (code == 0 && zero_counts);
        if (const auto replaced = file.recode.find(code); replaced != file.recode.end())
          code = replaced->second;
        if (code < 0 || ignored.contains(code)) code = -1;
      }
      if (!read(*batch, codes)) return reader.size();
    } catch (const DiskFull&) {
      throw;
    } catch (const Error& error) {
      fail(error.code(), "{}{}: {}", name,
           first_row == 0 ? "" : fmt::format(", in the part that begins with row {}", first_row),
           error.what());
    }
    first_row += batch->size();
  }
  if (!classified)
    fail(ErrorCode::invalid_file, "{} has no labels: none of its {} points is classified", name,
         reader.size());
  return reader.size();
}

}  // namespace kpconv
