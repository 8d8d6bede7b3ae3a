/// Writing a file with its results.

#include "core/fail.hpp"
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

}  // namespace

void check_replaceable(const Job& job, const File& file) {
  require(job.options.overwrite || job.records.may_replace(file.paths),
          "{} has changed since it was written; move it away, or add --overwrite",
          file.paths.output.string());
}

void write_output(Job& job, File& file) {
  if (!file.pending) return;
  note_missing_neighbors(job, file);
  FileReport report{.file = file.paths, .status = FileStatus::labelled};
  const std::optional<Error> error = attempt([&] {
    CloudReader reader = job.inputs.open(file.paths);
    check_unchanged(file);
    CloudWriter writer(reader, file.paths.output);
    for (int number = 0; std::optional<Cloud> batch = reader.next(); ++number) {
      job.rules.apply(*batch, std::exchange(file.results[number], {}), report);
      job.manifest.spend(file, writing * batch->size());
      writer.write(*batch);
    }
    check_unchanged(file);
    report.points = reader.size();
    check_replaceable(job, file);
    const detail::Signing signing(signer, with_partners({file.paths.output}));
    job.records.keep(file.key, report, [&] { writer.finish(); });
  });
  if (error) return job.manifest.give_up(file, *error);
  job.manifest.end(file, std::move(report));
}

}  // namespace kpconv::survey
