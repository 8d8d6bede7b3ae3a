#pragma once

/// Labelling files of any size and number in bounded memory. The rules of <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>
#include <kpconv/outputs.hpp>

namespace kpconv {

/// Replaces each folder by the clouds directly in it, in the order of their names, and each "@FILE" by the
/// files and folders that FILE lists, one a line. Throws `io` for a folder or list that gives none.
/// Thread-safe.
KPCONV_API std::vector<std::filesystem::path> find_clouds(const std::vector<std::filesystem::path>& paths);

/// A file to label, and where its labelled copy goes.
struct SurveyFile {
  std::filesystem::path input;
  std::filesystem::path output;
};

/// The files of one job.
struct Survey {
  std::vector<SurveyFile> files;
  /// The folder where a job notes what it has finished, so that it can resume. Empty for none.
  std::filesystem::path records;
  /// The texts in its folders that hold no points. A job names them in a warning.
  std::vector<std::filesystem::path> left_out;
};

/// Names the outputs of `find_clouds(inputs)`, and writes nothing. `output` is a folder unless there is one
/// input, a file, and `output` neither is a folder nor ends in a separator. In a folder, each output has its
/// input's name, with `extension` (such as "laz") if that is given, and the records are in ".kpconv". Throws
/// `invalid_argument` if a folder is needed and `output` names a file. Thread-safe.
KPCONV_API Survey plan_survey(const std::vector<std::filesystem::path>& inputs,
                              const std::filesystem::path& output, const std::string& extension = {});

/// Which files are labelled as one cloud.
enum class Joining {
  adjacent,  ///< Those of one survey: not KITTI scans, nor files that disagree in their CRS or where they
             ///< overlap.
  all,
  none,
};

/// How a file ended. One is up to date if an earlier job wrote it from the same input and settings.
enum class FileStatus { labelled, up_to_date, failed };

/// What became of one file, and of its points.
struct FileReport {
  SurveyFile file;
  FileStatus status = FileStatus::failed;
  std::optional<Error> error;  ///< Why it failed.
  std::int64_t points = 0;
  /// The points that the model gave each code, after `recode`.
  std::map<std::int32_t, std::int64_t> labelled;
  std::int64_t kept = 0;        ///< The points that kept their class.
  std::int64_t unlabelled = 0;  ///< The others: they had none to keep, or are not finite.
};

/// Classes in these options are those that the points have already. A point without one counts as 0.
struct SurveyOptions {
  SegmentOptions segment;  ///< Its `probabilities` and `heights` must be absent.
  ReadOptions reading;
  Joining joining = Joining::adjacent;

  /// These points keep their class, and the network does not see them. The default is noise, 7 and 18;
  /// outside LAS, only those of the two that the model does not give to something else.
  std::optional<std::vector<std::int32_t>> skip;
  bool skip_withheld = true;       ///< The same for points whose field "withheld" is set.
  std::vector<std::int32_t> keep;  ///< These keep their class, and the network sees them.
  /// If there are any, so do all others. Otherwise `segment.relabel_all` says which are relabelled.
  std::vector<std::int32_t> only;
  /// Writes the model's codes as others. With a negative one, the point keeps its class.
  std::map<std::int32_t, std::int32_t> recode;

  bool confidence = false;     ///< Adds "class_confidence": the probability of the model's class, if written.
  bool probabilities = false;  ///< Adds "probability_CODE" for each of the model's classes.

  bool restart = false;  ///< Labels the files that are up to date too.

  /// Labels only one of `parts` compact groups of the files, counted from 0. The others lend their margins,
  /// so the labels are those of the whole job. Parts may run at the same time, on any machines.
  int part = 0;
  int parts = 1;

  /// Called on the calling thread, as each file ends.
  std::function<void(const FileReport&)> on_file;

  bool height = false;  ///< Adds "HeightAboveGround", in the unit of the file's heights.
  /// Also replaces outputs that no earlier job wrote, or that have changed since.
  bool overwrite = false;
};

/// Labels each input and writes its output, whole or not at all. Joined files get the labels that
/// `Model::segment` gives them as one cloud. Each is read to label it and to write it; in between, its points
/// wait in a nameless file in the first output's folder. Unknown neighbour limits are estimated from the
/// largest file.
///
/// Returns a report for each of the part's files, in the survey's order. A file that cannot be read, labelled
/// or written fails alone, as does one whose output was changed since a job wrote it. Throws
/// `invalid_argument` for a wrong option, for what `check_outputs` refuses and for outputs that no job wrote,
/// `model_mismatch` for a model that labels no points, `io` if the output folder cannot be made or the disk
/// is full, a device's errors, and `cancelled`. Finished files stay. The context's `on_progress` gets the
/// job's work, in points; its total is 0 until all headers are read.
KPCONV_API std::vector<FileReport> segment_files(Context& context, const Model& model, const Survey& survey,
                                                 const SurveyOptions& options = {});

/// Gives a cloud in memory the classes and fields that `segment_files` would write for it. The options about
/// files do not apply, and the report names none. Throws what `Model::segment` throws, and `invalid_argument`
/// for a wrong option.
KPCONV_API FileReport segment_cloud(Context& context, const Model& model, Cloud& cloud,
                                    const SurveyOptions& options = {});

/// The files that `write_preview` writes for this picture: itself, its world file (".pgw") and the
/// ".aux.xml" that gives a GIS its coordinate reference system. Nothing is read or written.
KPCONV_API std::vector<std::filesystem::path> preview_files(const std::filesystem::path& picture);

/// Draws labelled clouds from above, shaded and in their classes' colours, as a PNG with north up and at most
/// 2,401 pixels across, with a scale bar and a legend below. The legend takes its names from `classes`, or
/// else from LAS. Reads each cloud twice, in batches. Throws `invalid_file` for one without classes, and what
/// reading and writing files and `OutputGuard` throw.
KPCONV_API void write_preview(Context& context, const std::vector<std::filesystem::path>& clouds,
                              const std::filesystem::path& picture, const ReadOptions& reading = {},
                              const std::vector<ClassInfo>& classes = {}, bool overwrite = false);

}  // namespace kpconv
