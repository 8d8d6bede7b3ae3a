#include "io/writer.hpp"

namespace kpconv::io {

Writer::Writer(const ContextState& context, const std::filesystem::path& path, int64_t count,
               std::function<void(const Visit&)> survey)
    : output_{context, path, count, std::move(survey)}, format_(output_format(path)), file_(path) {}

void Writer::close() {
  require(std::exchange(open_, false), "{} was finished already, or writing it failed",
          output_.path.string());
}

void Writer::write(const CloudData& batch) try {
  close();
  std::vector<std::pair<std::string, Scalar>> changes;
  for (const Change& change : batch.changes) changes.emplace_back(change.field.name, change.field.type);
  require(!started() || changes == changes_,
          "every batch of {} must have the same fields set as the first, in the same order and types",
          output_.path.string());
  changes_ = std::move(changes);
  format_.check_cloud(batch, output_.path);
  if (!started()) sink_ = format_.create(output_, batch, file_);
  sink_->write(batch);
  written_ += batch.size();
  open_ = true;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while writing {}", output_.path.string());
}

void Writer::finish() try {
  close();
  require(written_ == output_.count, "{} got {} of its {} points", output_.path.string(), written_,
          output_.count);
  sink_->finish();
  file_.commit();
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while writing {}", output_.path.string());
}

}  // namespace kpconv::io
