#include <limits>

#include "io/las/chunk_table.hpp"
#include "io/las/las.hpp"
#include "io/las/laszip.hpp"
#include "io/las/laz.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

const LasOrigin* las_origin(const CloudData& cloud) {
  return dynamic_cast<const LasOrigin*>(cloud.origin.get());
}

void check_codes(const std::filesystem::path& path, std::span<const int32_t> codes, int point_format) {
  const int32_t highest = point_format < 6 ? 31 : 255;
  const auto outside = [&](int32_t code) { return code < -1 || code > highest; };
  const auto bad = std::find_if(codes.begin(), codes.end(), outside);
  if (bad == codes.end()) return;
  refuse(path, "class code {} does not fit LAS point format {}, which holds 0 to {}; write PLY instead{}",
         *bad, point_format, highest,
         *bad > 0 && *bad <= 255 ? ", or convert the input to LAS 1.4 with point format 6 or above" : "");
}

/// Throws if a value that was set does not fit the place that the plan has for it.
void check_changes(const CloudData& cloud, const std::filesystem::path& path, const LasPlan& plan) {
  const std::vector<Column> columns = cloud.columns();
  for (const auto& [index, to, factor] : plan.transfers) {
    if (!columns[index].changed || to.name == class_name || !is_integer(to.type)) continue;
    const Field stored{.type = to.type, .bits = to.bits};
    for (int64_t row = 0; row < cloud.size(); ++row) {
      const double steps = (columns[index][row] * factor - to.offset) / to.scale;
      if (stored.holds(to.scaled() || factor != 1 ? std::rint(steps) : steps)) continue;
      refuse(path,
             "its field {} cannot hold the value {} of point {}; give the field another name, or write PLY",
             excerpt(to.name), columns[index][row], cloud.first_point + row);
    }
  }
}

/// Keeps the records, with each change in its namesake or else in new extra bytes.
LasPlan plan_changes(const CloudData& cloud, const std::filesystem::path& path) {
  LasPlan plan;
  plan.las = *las_origin(cloud);
  const std::vector<Column> columns = cloud.columns();
  std::vector<Field> added;
  int64_t size = cloud.records.cols();
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i >= cloud.fields.size()) {
      added.emplace_back(columns[i].field).position = size;
      size += size_of(added.back().type);
    }
    if (columns[i].changed)
      plan.transfers.push_back({i, i < cloud.fields.size() ? cloud.fields[i] : added.back()});
  }
  add_extra_bytes(path, added, plan.las);
  return plan;
}

template <bool compressed>
void check(const CloudData& cloud, const std::filesystem::path& path, Codes codes) {
  int format = 6;
  if (las_origin(cloud) != nullptr) {
    const LasPlan plan = plan_changes(cloud, path);
    if (compressed) require_laz("write", path, plan.las.header);
    check_changes(cloud, path, plan);
    const bool compatible =
        std::ranges::any_of(cloud.fields, [](const Field& field) { return field.overflow != 0; });
    if (!compatible) format = plan.las.header.point_format();
  } else {
    if (compressed) require_laszip("write", path);
    check_las_conversion(cloud, path);
  }
  if (codes) check_codes(path, *codes, format);
}

/// The VLRs, with a compression record only if one is needed.
std::vector<Vlr> vlrs_to_write(const LasOrigin& las, bool compressed, bool same_records) {
  std::vector<Vlr> vlrs = las.vlrs;
  const auto describes_compression = std::mem_fn(&Vlr::describes_compression);
  if (compressed && las.header.compressed() && same_records) {
    Vlr& kept = *std::find_if(vlrs.begin(), vlrs.end(), describes_compression);
    kept = describe_compression(las.header, &kept);
    return vlrs;
  }
  std::erase_if(vlrs, describes_compression);
  if (compressed) vlrs.push_back(describe_compression(las.header, nullptr));
  return vlrs;
}

/// The header with the positions and counts of what comes before the points.
LasHeader header_to_write(const LasOrigin& las, const std::vector<Vlr>& vlrs, bool compressed) {
  LasHeader header = las.header;
  uint64_t points_start = header.bytes.size() + las.before_points.size();
  for (const Vlr& vlr : vlrs) points_start += vlr.bytes.size();
  if (points_start > std::numeric_limits<uint32_t>::max()) {
    fail(ErrorCode::unsupported, "LAS cannot hold {} bytes before its points", points_start);
  }
  header.set(LasHeader::points_start, points_start);
  header.set(LasHeader::vlr_count, vlrs.size());
  header.set(LasHeader::format_byte, header.point_format() | (compressed ? LasHeader::compressed_bit : 0));
  return header;
}

void point_past_points(const LasOrigin& las, uint64_t points_end, LasHeader& header) {
  if (las.waveforms_after_points)
    header.set(LasHeader::waveforms_start, points_end + *las.waveforms_after_points);
  if (header.get(LasHeader::evlr_count) == 0) return;
  header.set(LasHeader::evlr_count, las.evlrs.size());
  header.set(LasHeader::evlrs_start, las.evlrs.empty() ? 0 : points_end + las.after_points.size());
}

class LasSink final : public Sink {
 public:
  LasSink(const Output& output, const CloudData& first, OutputFile& file, bool compressed)
      : Sink(output, file),
        plan_(las_origin(first) != nullptr ? plan_changes(first, output.path)
                                           : plan_conversion(output, first)),
        record_size_(plan_.las.header.get(LasHeader::record_size)),
        summaries_(threads_.count()) {
    const std::vector<Vlr> vlrs = vlrs_to_write(plan_.las, compressed, record_size_ == first.records.cols());
    header_ = header_to_write(plan_.las, vlrs, compressed);
    put(header_.bytes);
    for (const Vlr& vlr : vlrs) put(vlr.bytes);
    put(plan_.las.before_points);
    if (compressed) put(Bytes(sizeof(uint64_t)));
  }

  void write(const CloudData& batch) override {
    if (converts()) check_changes(batch, output_.path, plan_);
    const std::vector<Column> columns = batch.columns();
    const Encode encode = [&](Chunk chunk, Bytes& bytes) { append_records(batch, columns, chunk, bytes); };
    written_ += batch.size();
    if (header_.compressed()) return write_chunks(batch, encode);
    encode_in_order(threads_, batch.size(), point_grain, encode, [&](ByteSpan bytes) { put(bytes); });
  }

  void finish() override {
    if (header_.compressed()) {
      file_.overwrite(header_.get(LasHeader::points_start), std::as_bytes(std::span(&position_, 1)));
      put(encode_chunk_table(chunk_sizes_));
    }
    const LasOrigin& las = plan_.las;
    point_past_points(las, position_, header_);
    put(las.after_points);
    for (const Vlr& vlr : las.evlrs) put(vlr.bytes);
    put(las.after_evlrs);
    if (converts()) {
      LasSummary summary;
      for (const LasSummary& part : summaries_) summary.include(part);
      summary.store_in(header_);
    }
    file_.overwrite(0, header_.bytes);
  }

 private:
  bool converts() const { return !plan_.blank.empty(); }

  void put(ByteSpan bytes) {
    file_.write(bytes);
    position_ += bytes.size();
  }

  void append_records(const CloudData& batch, const std::vector<Column>& columns, Chunk chunk, Bytes& bytes) {
    const std::array<Field, 3> axes = header_.axes();
    const size_t start = bytes.size();
    bytes.resize(start + (chunk.end - chunk.begin) * record_size_);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      std::byte* const record = &bytes[start + (row - chunk.begin) * record_size_];
      if (converts()) {
        std::copy(plan_.blank.begin(), plan_.blank.end(), record);
        for (int axis = 0; axis < 3; ++axis) axes[axis].set(record, batch.points(row, axis));
      } else {
        std::copy_n(&batch.records(row), batch.records.cols(), record);
      }
      for (const auto& [index, to, factor] : plan_.transfers) {
        const Column& column = columns[index];
        if (column.is_long() && to.type == column.field.type && !to.scaled()) {
          std::copy_n(column.bytes_of(row), sizeof(int64_t), record + to.position);
        } else {
          to.set(record, column[row] * factor);
        }
      }
    }
    if (converts()) summaries_[chunk.worker].include(header_, ByteSpan(bytes).subspan(start));
  }

  /// Chunks do not depend on batches: what does not fill one waits for the next batch.
  void write_chunks(const CloudData& batch, const Encode& encode) {
    const int64_t rows = batch.size();
    // Only a reader that was told to splice keeps its chunks, and those are as long as ours.
    const bool splices = !converts() && !batch.runs.empty() && !batch.runs[0].text.empty();
    const int64_t waiting = std::ssize(waiting_) / record_size_;
    int64_t ready = waiting + rows;
    if (written_ < output_.count) ready -= ready % written_chunk_points;
    const auto compress = [&](Chunk chunk, Bytes& compressed) {
      Bytes records = chunk.begin == 0 ? std::exchange(waiting_, {}) : Bytes();
      encode({std::max<int64_t>(chunk.begin - waiting, 0), chunk.end - waiting, 0, chunk.worker}, records);
      compressed = splices ? splice_classes(header_, as_bytes(batch.runs[chunk.index].text), records)
                           : compress_records(header_, records);
    };
    encode_in_order(threads_, ready, written_chunk_points, compress, [&](ByteSpan bytes) {
      chunk_sizes_.push_back(bytes.size());
      put(bytes);
    });
    encode({std::max<int64_t>(ready - waiting, 0), rows, 0, 0}, waiting_);
  }

  LasPlan plan_;
  int64_t record_size_;
  std::vector<LasSummary> summaries_;  ///< For each worker.
  LasHeader header_;
  uint64_t position_ = 0;
  int64_t written_ = 0;
  Bytes waiting_;
  std::vector<uint32_t> chunk_sizes_;
};

template <bool compressed>
std::unique_ptr<Sink> create(const Output& output, const CloudData& first, OutputFile& file) {
  if (lower_case(output.path.filename().string()).ends_with(".copc.laz"))
    output.warn("is plain LAZ, without COPC's index");
  return std::make_unique<LasSink>(output, first, file, compressed);
}

bool recognizes(std::string_view start) { return start.starts_with("LASF"); }

}  // namespace

Format las_format() { return {"LAS", ".las", recognizes, open_las, check<false>, create<false>}; }
Format laz_format() { return {"LAZ", ".laz", recognizes, open_las, check<true>, create<true>}; }

}  // namespace kpconv::io
