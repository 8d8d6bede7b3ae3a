#pragma once

/// How far a job has got with each of its files.

#include <atomic>
#include <exception>
#include <set>
#include <thread>

#include "core/context_state.hpp"
#include "label/buffers/scratch_store.hpp"
#include "survey/decoded_file.hpp"
#include "survey/records.hpp"

namespace kpconv::survey {

struct File {
  SurveyFile paths;
  std::string stamp;
  Extent extent;
  int group = 0;
  double square_size = 0;  ///< That of the job's grid, or infinite if its group is one room.
  std::string key;         ///< Names all that its output depends on.

  bool own = true;       ///< It belongs to this part of the survey.
  bool pending = false;  ///< It is still to be written.
  bool read = false;     ///< Or found to be unreadable.
  std::optional<ErrorCode> unreadable;
  std::set<Place> places;
  std::map<int, std::vector<ScratchStore::Item>> results;  ///< By batch.
  std::unique_ptr<DecodedFile> decoded;                    ///< From its reading, for its writing.
  int64_t effort = 0;
  std::optional<FileReport> report;
};

/// Of a point's time, in sixths: reading it, labelling it, and writing it.
enum Effort { reading = 1, labelling = 4, writing = 1, all_effort = 6 };

/// Runs an action, and returns what it throws if other files may still succeed.
std::optional<Error> attempt(const std::function<void()>& action);

/// Ends files, and tells the caller of that and of the progress.
class Manifest {
 public:
  Manifest(const detail::ContextState& context, const SurveyOptions& options)
      : context_(context), options_(options) {}

  /// Progress counts from here on, towards these files' pending points.
  void start(const std::vector<File>& files);
  /// Other threads may call these two for files of their own. They tell nobody, and throw once the job has
  /// stopped.
  void spend(File& file, int64_t effort);
  void report_progress();

  /// Stops all threads for the exception that is being handled, unless an earlier one has.
  void stop();
  /// Throws that exception, if there is one, in place of those that it has caused.
  void rethrow_cause() const;

  void end(File& file, FileReport report);
  /// Does nothing to a file that has ended.
  void give_up(File& file, const Error& error);
  /// The same for a file that its neighbours must do without.
  void give_up_reading(File& file, const Error& error);

 private:
  void spend_quietly(File& file, int64_t effort);

  const detail::ContextState& context_;
  const SurveyOptions& options_;
  int64_t total_ = 0;
  std::atomic<int64_t> done_{0};
  std::atomic<bool> stopped_{false};
  std::exception_ptr cause_;
  std::thread::id caller_ = std::this_thread::get_id();
};

}  // namespace kpconv::survey
