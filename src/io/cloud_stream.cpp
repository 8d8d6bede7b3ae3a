/// `CloudReader` and `CloudWriter`.

#include <kpconv/cloud.hpp>

#include "core/access.hpp"
#include "io/open_file.hpp"
#include "io/writer.hpp"

namespace kpconv {

struct detail::Reading {
  const ContextState& context;
  std::shared_ptr<const io::OpenFile> file;
  Cloud header;
  size_t block = 0;
  bool started = false;
  io::Decoding decoding{};
};

struct detail::Writing {
  Writing(const Reading& source, const std::filesystem::path& path)
      : file(source.file),
        writer(source.context, path, file->size(),
               [this, &threads = source.context.threads](const io::Visit& visit) {
                 file->for_each_batch(threads, visit);
               }) {}

  std::shared_ptr<const io::OpenFile> file;
  io::Writer writer;
};

namespace {

template <class State>
State& held(const std::unique_ptr<State>& state) {
  require(state != nullptr, "this reader, writer or batch was moved from");
  return *state;
}

std::unique_ptr<detail::CloudData> batch_of(std::shared_ptr<const io::OpenFile> file,
                                            detail::CloudData points) {
  points.file = std::move(file);
  return std::make_unique<detail::CloudData>(std::move(points));
}

}  // namespace

CloudReader::CloudReader(Context& context, const std::filesystem::path& path, const ReadOptions& options) {
  const auto file = std::make_shared<const io::OpenFile>(state_of(context), path, options);
  state_ = std::make_unique<detail::Reading>(
      detail::Reading{state_of(context), file, Cloud(batch_of(file, file->contents().header.with_room(0)))});
}

CloudReader::CloudReader(CloudReader&& other) noexcept = default;
CloudReader& CloudReader::operator=(CloudReader&& other) noexcept = default;
CloudReader::~CloudReader() = default;

int64_t CloudReader::size() const { return held(state_).file->size(); }
const Cloud& CloudReader::header() const { return held(state_).header; }
std::optional<Bounds> CloudReader::stated_bounds() const {
  return held(state_).file->contents().stated_bounds;
}

std::optional<Bounds> CloudReader::measure_bounds() const {
  const Threads& threads = held(state_).context.threads;
  std::array<io::Range, 3> axes;
  state_->file->for_each_batch(threads, [&](const detail::CloudData& batch) {
    for (int axis = 0; axis < 3; ++axis) {
      axes[axis].include(io::range_of(threads, batch.size(), [&](int64_t row) {
        const double* const point = &batch.points(row);
        return std::isfinite(point[0]) && std::isfinite(point[1]) && std::isfinite(point[2]) ? point[axis]
                                                                                             : NAN;
      }));
    }
  });
  if (axes[0].low > axes[0].high) return std::nullopt;
  return Bounds{{axes[0].low, axes[1].low, axes[2].low}, {axes[0].high, axes[1].high, axes[2].high}};
}

std::optional<Cloud> CloudReader::next(int64_t points) {
  detail::Reading& state = held(state_);
  require(points > 0, "a batch must have room for a point, not for {}", points);
  if (state.started && state.block == state.file->contents().blocks.size()) return std::nullopt;
  state.started = true;
  return Cloud(batch_of(state.file,
                        state.file->read_batch(state.context.threads, state.block, points, state.decoding)));
}

void CloudReader::rewind() {
  held(state_).block = 0;
  state_->started = false;
}

bool io::can_splice(const CloudReader& reader, const std::filesystem::path& output) {
  const Contents& contents = held(detail::Access::state(reader)).file->contents();
  return contents.can_splice && contents.header.class_field.empty() &&
         output_format(output).name == laz_format().name;
}

void io::set_decoding(CloudReader& reader, const Decoding& decoding) {
  held(detail::Access::state(reader)).decoding = decoding;
}

CloudWriter::CloudWriter(const CloudReader& source, const std::filesystem::path& path) {
  io::output_format(path).check_cloud(*source.header().data_, path);
  state_ = std::make_unique<detail::Writing>(*source.state_, path);
}

CloudWriter::CloudWriter(CloudWriter&& other) noexcept = default;
CloudWriter& CloudWriter::operator=(CloudWriter&& other) noexcept = default;
CloudWriter::~CloudWriter() = default;

void CloudWriter::write(const Cloud& batch) {
  detail::Writing& state = held(state_);
  const detail::CloudData& points = held(batch.data_);
  require(points.file == state.file, "a writer takes only the batches of its own reader");
  require(points.first_point == state.writer.written(),
          "this batch starts at point {}, but point {} comes next", points.first_point,
          state.writer.written());
  state.writer.write(points);
}

void CloudWriter::finish() {
  detail::Writing& state = held(state_);
  if (!state.writer.started() && state.file->size() == 0) state.writer.write(state.file->contents().header);
  state.writer.finish();
}

}  // namespace kpconv
