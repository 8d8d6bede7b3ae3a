/// Writing a file with its results.

#include "core/fail.hpp"
#include "core/overlap.hpp"
#include "io/outputs.hpp"
#include "survey/job.hpp"

namespace kpconv::survey {
namespace {

void note_missing_neighbors(const Job& job, File& file) {
  for (const File& other : job.files) {
    if (!other.unreadable || !job.are_neighbors(other, file)) continue;
    job.context.warn(fmt::format("{} may have a seam, since its neighbour {} could not be read",
                                 file.paths.output.string(), other.paths.input.string()));
    // A neighbour that was only out of reach will look no different next time, so this key must not match
    // then.
    if (other.unreadable == ErrorCode::io || other.unreadable == ErrorCode::out_of_memory) file.key += '?';
  }
}

void check_unchanged(const File& file) {
  if (stamp_of(file.paths.input) != file.stamp)
    fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
}

/// Each batch is read and gets its results while the one before it is written.
void write_batches(Job& job, File& file, CloudReader& reader, CloudWriter& writer, FileReport& report) {
  std::optional<Cloud> next;
  int number = 0;
  const std::function<void()> fetch = [&] {
    next = reader.next();
    if (next) job.rules.apply(*next, std::exchange(file.results[number++], {}), report);
  };
  for (fetch(); next;) {
    const Cloud batch = std::move(*next);
    job.manifest.spend(file, writing * batch.size());
    beside(job.context.threads, [&] { writer.write(batch); }, {&fetch, 1});
  }
}

}  // namespace

void check_replaceable(const Job& job, const File& file) {
  require(job.options.overwrite || job.records.may_replace(file.paths),
          "{} has changed since it was written; move it away, or add --overwrite",
          file.paths.output.string());
}

Writing::Writing(const Job& job, File& labelled) : file(labelled) { note_missing_neighbors(job, file); }

void Writing::run(Job& job) {
  FileReport made{.file = file.paths, .status = FileStatus::labelled};
  made.error = attempt([&] {
    CloudReader reader = job.inputs.open(file.paths);
    io::set_decoding(reader, {.splices = job.splices(file, reader), .decoded = file.decoded.get()});
    check_unchanged(file);
    CloudWriter writer(reader, file.paths.output);
    write_batches(job, file, reader, writer, made);
    check_unchanged(file);
    made.points = reader.size();
    check_replaceable(job, file);
    const detail::Signing signing(signer, with_partners({file.paths.output}));
    job.records.keep(file.key, made, [&] { writer.finish(); });
  });
  report = std::move(made);
}

void Writing::finish(Job& job) {
  if (!report) return;
  if (report->error) return job.manifest.give_up(file, *report->error);
  job.manifest.end(file, std::move(*report));
}

}  // namespace kpconv::survey
