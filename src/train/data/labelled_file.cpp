#include "train/data/labelled_file.hpp"

#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/system.hpp"
#include "label/las_codes.hpp"
#include "train/scores.hpp"

namespace kpconv {
namespace {

/// Applies the user's choices of codes to one file's batches.
class Recoder {
 public:
  Recoder(const LabelledFile& file, const TrainingOptions& options, bool las)
      : file_(file),
        listed_(classes_by_code(options.classes)),
        ignored_(options.ignored_codes.begin(), options.ignored_codes.end()),
        zero_counts_(!las || file.recode.contains(0) || file.one_of.contains(0) || listed_.contains(0)) {
    if (las && listed_.empty()) ignored_.insert({0, noise_codes[0], noise_codes[1]});
  }

  LabelledBatch batch_of(const Cloud& cloud) {
    LabelledBatch batch{cloud, Array<double>(cloud.size(), 3), labels_of(cloud)};
    const std::vector<bool> withheld = withheld_points(cloud);
    const View<const double> points = cloud.points();
    for (int64_t row = 0; row < cloud.size(); ++row) {
      int32_t& code = batch.codes[row];
      classified_ = classified_ || code > 0 || (code == 0 && zero_counts_);
      const bool noise = std::ranges::count(noise_codes, code) > 0;
      code = recoded(code);
      const bool in_a_class = code < -1 || (code >= 0 && (listed_.empty() || listed_.contains(code)));
      const bool hidden = withheld[row] || (noise && !in_a_class);
      if (hidden) code = -1;
      Position point{NAN, NAN, NAN};
      if (!hidden) std::copy_n(points.row(row), 3, point.begin());
      std::ranges::copy(point, &batch.points(row));
    }
    return batch;
  }

  bool saw_a_label() const { return classified_; }

 private:
  int32_t recoded(int32_t code) const {
    if (const auto set = file_.one_of.find(code); set != file_.one_of.end())
      return set_code(std::distance(file_.one_of.begin(), set));
    if (const auto replaced = file_.recode.find(code); replaced != file_.recode.end())
      code = replaced->second;
    return code < 0 || ignored_.contains(code) ? -1 : code;
  }

  const LabelledFile& file_;
  std::map<int32_t, int32_t> listed_;
  std::set<int32_t> ignored_;
  bool zero_counts_;  ///< LAS keeps 0 for points that were never classified, unless the user gives it a
                      ///< meaning.
  bool classified_ = false;
};

}  // namespace

int64_t read_labelled(Context& context, const LabelledFile& file, const TrainingOptions& options,
                      int64_t points, const LabelledReader& read) {
  CloudReader reader(context, file.path, file.reading);
  if (reader.size() == 0) return 0;
  const std::string name = file.path.string();
  if (truth_field(reader.header()).empty())
    fail(ErrorCode::invalid_file, "{} has no labels: {}", name, lack_of_classes(reader.header()));
  Recoder recoder(file, options, reader.header().has_las_classes());
  int64_t first_row = 0;
  while (const std::optional<Cloud> batch = reader.next(points)) {
    try {
      if (!read(recoder.batch_of(*batch))) return reader.size();
    } catch (const DiskFull&) {
      throw;
    } catch (const Error& error) {
      fail(error.code(), "{}{}: {}", name,
           first_row == 0 ? "" : fmt::format(", in the part that begins with row {}", first_row),
           error.what());
    }
    first_row += batch->size();
  }
  if (!recoder.saw_a_label())
    fail(ErrorCode::invalid_file, "{} has no labels: none of its {} points is classified", name,
         reader.size());
  return reader.size();
}

}  // namespace kpconv
