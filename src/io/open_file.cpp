#include "io/open_file.hpp"

#include "core/reading.hpp"
#include "io/crs/given_units.hpp"

namespace kpconv::io {
namespace {

/// The points in a batch of the library's own passes.
constexpr int64_t pass_points = 1 << 20;

void check(const ReadOptions& options) {
  require(options.decimal_mark == 0 || options.decimal_mark == '.' || options.decimal_mark == ',',
          "the decimal mark must be '.' or ','");
  if (options.units) check_units(*options.units);
}

}  // namespace

OpenFile::OpenFile(const ContextState& context, const std::filesystem::path& path, const ReadOptions& options)
    : file_(path), thread_count_(context.threads.count()) {
  check(options);
  contents_ = while_reading(file_.path(), [&] {
    return input_format(file_).open({context, file_, options});
  });
  if (options.units) contents_.header.units = overridden(contents_.header.units, *options.units);
  contents_.header.class_field = options.class_field;
  if (!options.class_field.empty() && !contents_.header.classes())
    reject(file_, "has no field '{}' to take the classes from", options.class_field);
  for (const Block& block : contents_.blocks) starts_.push_back(starts_.back() + block.points);
}

CloudData OpenFile::read(const Threads& threads, size_t& block, int64_t points,
                         const Decoding& decoding) const {
  const size_t first = block;
  size_t end = std::min(first + 1, contents_.blocks.size());
  while (end < contents_.blocks.size() && starts_[end + 1] - starts_[first] <= points) ++end;
  return while_reading(file_.path(), [&] {
    CloudData batch = contents_.header.with_room(starts_[end] - starts_[first]);
    batch.first_point = starts_[first];
    batch.runs.resize(end - first);
    threads.parallel_for(std::ssize(batch.runs), 1, [&](Chunk chunk) {
      const Block& stored = contents_.blocks[first + chunk.index];
      Run& run = batch.runs[chunk.index];
      run = {starts_[first + chunk.index] - batch.first_point, stored.points};
      contents_.decode(stored, {{batch.points.view().row(run.first_row), run.rows, 3},
                                {batch.records.view().row(run.first_row), run.rows, batch.records.cols()},
                                run.text,
                                decoding});
    });
    block = end;
    return batch;
  });
}

CloudData OpenFile::read_batch(const Threads& threads, size_t& block, int64_t points,
                               const Decoding& decoding) const {
  const int64_t record_size = std::max<int64_t>(contents_.header.records.cols(), 1);
  // A caller who asks for very many points means to hold them.
  constexpr int64_t usual_record_bytes = 256;
  const int64_t bytes = std::max(max_batch_bytes, std::min(points, int64_t{1} << 40) * usual_record_bytes);
  return read(threads, block, std::min(points, bytes / record_size), decoding);
}

void OpenFile::for_each_batch(const Threads& threads, const Visit& visit) const {
  for (size_t block = 0; block < contents_.blocks.size();) visit(read_batch(threads, block, pass_points));
}

double OpenFile::color_range() const {
  const std::lock_guard lock(color_mutex_);
  if (color_range_) return *color_range_;
  const std::vector<Field>& fields = contents_.header.fields;
  const bool values_decide = std::any_of(fields.begin(), fields.end(), [](const Field& field) {
    return is_color(field.name) && (size_of(field.type) > 1 || field.scaled());
  });
  double range = contents_.header.color_range();
  // A batch may outlive the context that read it.
  const Threads threads(thread_count_);
  // The first block usually settles it.
  for (size_t block = 0; values_decide && block < contents_.blocks.size() && range < widest_color_range;)
    range = std::max(range, read_batch(threads, block, block == 0 ? 1 : pass_points).color_range());
  return color_range_.emplace(range);
}

}  // namespace kpconv::io
