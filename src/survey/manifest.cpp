#include "survey/manifest.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace kpconv::survey {

std::optional<Error> attempt(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const std::bad_alloc&) {
    return Error(ErrorCode::out_of_memory, "out of memory");
  } catch (const DiskFull&) {
    // Each later file would be labelled only to be thrown away.
    throw;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::device_failure ||
        error.code() == ErrorCode::device_unavailable)
      throw;
    return error;
  }
}

void Manifest::start(const std::vector<File>& files) {
  for (const File& file : files) total_ += file.pending ? file.extent.points : 0;
  report_progress();
}

void Manifest::spend_quietly(File& file, int64_t effort) {
  if (!file.pending || total_ == 0) return;
  effort = std::min(effort, all_effort * file.extent.points - file.effort);
  file.effort += effort;
  done_ += effort;
}

void Manifest::spend(File& file, int64_t effort) {
  spend_quietly(file, effort);
  report_progress();
}

void Manifest::report_progress() {
  if (stopped_) fail(ErrorCode::cancelled, "the job was cancelled");
  if (std::this_thread::get_id() != caller_) return;
  try {
    context_.report_progress(done_ / all_effort, total_);
  } catch (...) {
    stop();
    throw;
  }
}

void Manifest::stop() {
  if (!stopped_.exchange(true)) cause_ = std::current_exception();
}

void Manifest::rethrow_cause() const {
  if (cause_) std::rethrow_exception(cause_);
}

void Manifest::end(File& file, FileReport report) {
  spend_quietly(file, all_effort * file.extent.points);
  file.pending = false;
  file.results.clear();
  file.decoded.reset();
  if (options_.on_file) options_.on_file(report);
  file.report = std::move(report);
}

void Manifest::give_up(File& file, const Error& error) {
  if (!file.pending) return;
  const auto& [input, output] = file.paths;
  std::string message = error.what();
  if (message.find(input.string()) == std::string::npos && message.find(output.string()) == std::string::npos)
    message = input.string() + ": " + message;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(output, ignored))
    message += fmt::format("; the older {} stays", output.string());
  end(file, {.file = file.paths, .error = Error(error.code(), message)});
}

void Manifest::give_up_reading(File& file, const Error& error) {
  file.read = true;
  file.unreadable = error.code();
  give_up(file, error);
}

}  // namespace kpconv::survey
