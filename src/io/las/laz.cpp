/// The point data of a LAZ file is the position of a table, chunks that are compressed apart, and that table
/// of their sizes. In point formats 6 to 10 a chunk is its first record, a count, the sizes of its layers and
/// the layers, each of which holds one field. LASzip 1 wrote one run of points, and no table.

#include "io/las/laz.hpp"

#include <cmath>
#include <limits>

#include "io/las/chunk_table.hpp"
#include "io/las/laszip.hpp"

namespace kpconv::io {
namespace {

constexpr uint32_t variable_chunks = std::numeric_limits<uint32_t>::max();
/// Each extra byte costs every thread some kilobytes of models.
constexpr int64_t max_extra_bytes = 4096;
/// The coder's best is about a hundredth of a bit for a point.
constexpr uint64_t max_points_in_a_byte = 2048;

/// For a chunk that is larger than a batch once decoded. Scans shrink five to twenty times.
constexpr uint64_t max_expansion = 100;

/// Positions in the compression VLR's payload.
namespace position {
constexpr size_t chunk_points = 12, index_records = 16, item_count = 32, items = 34;
}

enum class Compressor : std::uint16_t { unchunked = 1, pointwise = 2, layered = 3 };

/// A part of a record, as the compression VLR lists it.
struct Item {
  std::uint16_t type, size, version;
};
constexpr int legacy_waveform_type = 9;

bool is_layered(const LasHeader& header) { return header.point_format() >= 6; }

/// In a layered record, the returns, the flags and the class follow each other.
constexpr size_t returns_position = 14, class_position = 16, class_context_bytes = 3;

std::uint16_t extra_bytes_of(const LasHeader& header) {
  return header.get(LasHeader::record_size) - standard_size(header.point_format());
}

/// With the versions that LASzip writes.
std::vector<Item> items_of(const LasHeader& header) {
  const int format = header.point_format();
  const bool layered = is_layered(header);
  std::vector<Item> items{layered ? Item{10, 30, 3} : Item{6, 20, 2}};
  if (!layered && format != 0 && format != 2) items.push_back({7, 8, 2});
  if (has_color(format))
    items.push_back(!layered ? Item{8, 6, 2} : format == 7 ? Item{11, 6, 3} : Item{12, 8, 3});
  if (has_waveforms(format)) items.push_back(layered ? Item{13, 29, 3} : Item{legacy_waveform_type, 29, 1});
  if (const auto extra = extra_bytes_of(header))
    items.push_back(layered ? Item{14, extra, 3} : Item{0, extra, 2});
  return items;
}

size_t layer_count(const LasHeader& header) {
  const int format = header.point_format();
  const std::array optional{has_color(format), has_infrared(format), has_waveforms(format)};
  return 9 + std::ranges::count(optional, true) + extra_bytes_of(header);
}

Bytes description_of(Compressor compressor, std::span<const Item> items, uint32_t chunk_points) {
  Bytes payload(position::items + items.size_bytes());
  store(payload.data(), compressor);
  store(&payload[4], std::array<std::uint8_t, 4>{3, 4, 3, 0});  // The LASzip release that this matches.
  store(&payload[position::chunk_points], chunk_points);
  store(&payload[position::index_records], std::array<int64_t, 2>{-1, -1});
  store(&payload[position::item_count], static_cast<std::uint16_t>(items.size()));
  std::memcpy(&payload[position::items], items.data(), items.size_bytes());
  return payload;
}

Vlr compression_vlr(ByteSpan payload) {
  return Vlr::make("laszip encoded", 22204, "kpconv with LASzip", payload);
}

class Decoder {
 public:
  Decoder(const InputFile& file, const LasHeader& header, ByteSpan description)
      : file_(file),
        header_(header),
        record_size_(header.get(LasHeader::record_size)),
        items_(items_of(header)) {
    if (description.size() < position::items + items_.size() * sizeof(Item))
      reject(file_, "is damaged: its compression record is too short");
    compressor_ = load<Compressor>(description.data());
    bool known = is_layered(header)
                     ? compressor_ == Compressor::layered
                     : compressor_ == Compressor::pointwise || compressor_ == Compressor::unchunked;
    known &= load<std::uint16_t>(&description[2]) == 0;  // The arithmetic coder.
    known &= load<std::uint16_t>(&description[position::item_count]) == items_.size();
    for (size_t i = 0; i < items_.size(); ++i) {
      const auto item = load<Item>(&description[position::items + i * sizeof(Item)]);
      const int oldest = is_layered(header) ? 3 : 1;
      known &= item.type == items_[i].type && item.size == items_[i].size &&
               (item.version == oldest || item.version == oldest + 1);
      // This item has one version, which some writers call 2.
      if (item.type != legacy_waveform_type) items_[i].version = item.version;
    }
    if (!known) {
      fail(ErrorCode::unsupported,
           "cannot read {}: its compression record does not suit point format {}. It is damaged, or from a "
           "newer LASzip",
           file_.path().string(), header.point_format());
    }
    // Some writers of COPC give 0.
    chunk_points_ = load<uint32_t>(&description[position::chunk_points]);
    if (chunk_points_ == 0) chunk_points_ = variable_chunks;
  }

  /// `end` is the limit of the point data, and becomes its end.
  std::vector<Block> find_chunks(uint64_t& end) const {
    const uint64_t start = header_.get(LasHeader::points_start), count = header_.point_count();
    if (count == 0 && start == file_.size()) return {};
    if (compressor_ != Compressor::unchunked) return read_table(count, end);
    if (count == 0) return {};
    return {checked_chunk(count, start, end - start)};
  }

  bool can_splice(const std::vector<Block>& chunks) const {
    const auto is_as_written = [&](const Block& chunk) {
      return &chunk == &chunks.back() ? chunk.points <= written_chunk_points
                                      : chunk.points == written_chunk_points;
    };
    return is_layered(header_) && std::ranges::all_of(chunks, is_as_written) &&
           std::ranges::equal(items_, items_of(header_), {}, &Item::version, &Item::version);
  }

  void read(const Block& chunk, const Rows& rows) const {
    const auto& [basic_fields, splices, decoded] = rows.decoding;
    const std::span<std::byte> records = rows.record_bytes();
    Bytes contexts(splices ? chunk.points * class_context_bytes : 0);
    const View<std::byte> in_records(rows.records.data + returns_position, splices ? chunk.points : 0,
                                     class_context_bytes, rows.records.stride);
    const std::span<std::byte> kept = splices ? contexts : records;
    const bool is_recalled = decoded != nullptr && decoded->take(chunk.start, kept);
    if (splices) rows.text = as_text(file_.read(chunk.start, chunk.bytes));
    if (is_recalled && splices) {
      std::ranges::fill(records, std::byte{});
      for (int64_t row = 0; row < chunk.points; ++row)
        std::memcpy(in_records.row(row), &contexts[row * class_context_bytes], class_context_bytes);
      std::fill_n(rows.points.data, 3 * chunk.points, 0);
      return;
    }
    if (!is_recalled) decode(chunk, records, basic_fields && is_layered(header_));
    rows.decode_points(header_.axes());
    if (is_recalled || decoded == nullptr) return;
    for (int64_t row = 0; row < in_records.rows; ++row)
      std::memcpy(&contexts[row * class_context_bytes], in_records.row(row), class_context_bytes);
    decoded->put(chunk.start, kept);
  }

 private:
  void decode(const Block& chunk, std::span<std::byte> records, bool basic_fields) const {
    Bytes alone = start_of_file(chunk.points);
    alone.resize(alone.size() + chunk.bytes);
    const std::span stored = std::span(alone).last(chunk.bytes);
    file_.read(chunk.start, stored);
    if (is_layered(header_)) {
      check_layers(stored);
    } else {
      check_coder_start(stored.subspan(record_size_));
    }
    // A sound chunk is used up exactly. Without a table, its end is not known.
    const std::optional<uint64_t> used = decompress_records(header_, alone, records, basic_fields);
    if (!used || (used != alone.size() && compressor_ != Compressor::unchunked)) damaged();
    if (!is_layered(header_) || is_in_bounds(records)) return;
    // The coordinates' layer also says which other fields changed.
    if (basic_fields) return decode(chunk, records, false);
    check_coordinates(stored, records);
  }

  /// What makes a chunk a file of its own, which is what LASzip reads.
  Bytes start_of_file(uint32_t points) const {
    const Vlr vlr = compression_vlr(description_of(compressor_, items_, points));
    const uint64_t points_start = LasHeader::size_1_4 + vlr.bytes.size();
    LasHeader alone{Bytes(header_.bytes.begin(), header_.bytes.begin() + LasHeader::size_1_0)};
    alone.bytes.resize(LasHeader::size_1_4);
    alone.set(LasHeader::minor_version, 4);
    alone.set(LasHeader::size, LasHeader::size_1_4);
    alone.set(LasHeader::points_start, points_start);
    alone.set(LasHeader::vlr_count, 1);
    alone.set(LasHeader::format_byte, header_.point_format() | LasHeader::compressed_bit);
    alone.set(LasHeader::legacy_count, points);
    alone.set(LasHeader::count, points);
    append(alone.bytes, vlr.bytes);
    // A table's position that points to itself means that there is none.
    if (compressor_ != Compressor::unchunked) append_number(alone.bytes, points_start);
    return std::move(alone.bytes);
  }

  std::vector<Block> read_table(uint64_t count, uint64_t& end) const {
    const uint64_t first = uint64_t{header_.get(LasHeader::points_start)} + sizeof(uint64_t);
    auto table = number_at<uint64_t>(first - sizeof(uint64_t));
    // A writer that could not seek back puts the position at the end.
    const bool streamed = table == std::numeric_limits<uint64_t>::max();
    if (streamed) table = number_at<uint64_t>(file_.size() - sizeof(uint64_t));
    if (table < first || table > file_.size() - 8) {
      reject(file_,
             "is cut short or was not finished: it has {} bytes, and the table of its {} points is missing",
             file_.size(), count);
    }
    const auto entries = number_at<uint32_t>(table + 4);
    // One empty chunk may close the list.
    if (number_at<uint32_t>(table) != 0 || entries > (table - first) / record_size_ + 1) damaged();
    end = table + 8;
    const Bytes coded = file_.read(end, std::min(file_.size() - end, uint64_t{entries} * 16 + 16));
    ByteSpan rest = coded;
    const auto sizes = decode_chunk_table(rest, entries, chunk_points_ == variable_chunks);
    if (!sizes) damaged();
    end += coded.size() - rest.size();
    if (streamed && end == file_.size() - sizeof(uint64_t)) end = file_.size();
    return place_chunks(*sizes, first, table, count);
  }

  [[noreturn]] void damaged() const {
    reject(file_,
           "is damaged or cut short: its compressed data does not decode to the {} points in its header",
           header_.point_count());
  }

  template <class T>
  T number_at(uint64_t offset) const {
    return load<T>(file_.read(offset, sizeof(T)).data());
  }

  /// No encoder starts with all ones, and from there the decoder would index past its tables.
  void check_coder_start(ByteSpan coded) const {
    if (coded.size() >= 4 && load<int32_t>(coded.data()) == -1) damaged();
  }

  Block checked_chunk(uint64_t points, uint64_t start, uint64_t bytes) const {
    if (bytes < record_size_ + sizeof(uint32_t) || points > bytes * max_points_in_a_byte ||
        points >= variable_chunks) {
      damaged();
    }
    const uint64_t maximum = std::max<uint64_t>(max_batch_bytes, max_expansion * bytes);
    if (points * record_size_ > maximum) {
      reject(file_,
             "has a chunk of {} bytes that claims {} points of {} bytes; at most {} bytes may come of it",
             bytes, points, record_size_, maximum);
    }
    return {static_cast<int64_t>(points), start, bytes};
  }

  std::vector<Block> place_chunks(const std::vector<ChunkSize>& sizes, uint64_t start, uint64_t end,
                                  uint64_t count) const {
    std::vector<Block> chunks;
    uint64_t found = 0;
    for (const ChunkSize& size : sizes) {
      if (size.bytes > end - start) damaged();
      const bool has_record = size.bytes >= record_size_ + sizeof(uint32_t);
      uint64_t points = size.points;
      if (chunk_points_ != variable_chunks && !is_layered(header_)) {
        // Only the header says how many points the last of these chunks has.
        points = std::min<uint64_t>(chunk_points_, count - found);
        if (points == 0 && has_record)
          reject(file_, "is damaged: its header says {} points, but its chunks hold more", count);
      } else if (has_record && is_layered(header_) && (points != 0 || chunk_points_ != variable_chunks)) {
        points = number_at<uint32_t>(start + record_size_);
      }
      if (points != 0) chunks.push_back(checked_chunk(points, start, size.bytes));
      start += size.bytes;
      found += points;
    }
    if (found != count)
      reject(file_, "is damaged: its header says {} points, but its chunks hold {}", count, found);
    return chunks;
  }

  /// LASzip takes memory for the layers before it reads them.
  void check_layers(ByteSpan stored) const {
    const size_t sizes_start = record_size_ + sizeof(uint32_t), layers = layer_count(header_);
    if (stored.size() < sizes_start + layers * sizeof(uint32_t)) damaged();
    ByteSpan rest = stored.subspan(sizes_start + layers * sizeof(uint32_t));
    for (size_t layer = 0; layer < layers; ++layer) {
      const auto size = load<uint32_t>(&stored[sizes_start + layer * sizeof(uint32_t)]);
      if (size > rest.size()) damaged();
      check_coder_start(rest.first(size));
      rest = rest.subspan(size);
    }
    if (!rest.empty()) damaged();
  }

  bool is_in_bounds(ByteSpan records) const {
    const std::array<Field, 3> axes = header_.axes();
    const std::array<double, 6> bounds = header_.get(LasHeader::bounds);
    bool inside = true;
    for (size_t at = 0; at < records.size(); at += record_size_) {
      for (size_t axis = 0; axis < 3; ++axis) {
        const double value = load<int32_t>(&records[at + 4 * axis]) * axes[axis].scale + axes[axis].offset;
        const double slack = std::abs(axes[axis].scale);
        inside &= value <= bounds[2 * axis] + slack && value >= bounds[2 * axis + 1] - slack;
      }
    }
    return inside;
  }

  /// LAZ has no checksum, but damage to the coordinates throws points out of the header's bounds. Since
  /// bounds can also be just wrong, such a chunk is compressed again, which gives a sound one's sizes back.
  void check_coordinates(ByteSpan stored, ByteSpan records) const {
    const Bytes again = compress_records(header_, records);
    for (const size_t layer : {0, 1}) {
      const size_t at = record_size_ + (1 + layer) * sizeof(uint32_t);
      // Writers differ in whether they store a layer whose field is constant.
      const auto size = load<uint32_t>(&stored[at]);
      const auto size_again = load<uint32_t>(&again[at]);
      if (size != size_again && size != 0 && size_again != 0) damaged();
    }
  }

  const InputFile& file_;
  LasHeader header_;
  size_t record_size_;
  std::vector<Item> items_;
  Compressor compressor_;
  uint32_t chunk_points_;
};

}  // namespace

void require_laz(std::string_view action, const std::filesystem::path& path, const LasHeader& header) {
  require_laszip(action, path);
  if (const int extra_bytes = extra_bytes_of(header); extra_bytes > max_extra_bytes) {
    fail(ErrorCode::unsupported,
         "cannot {} {}: {} extra bytes a point are supported as LAS, but only {} as LAZ", action,
         path.string(), extra_bytes, max_extra_bytes);
  }
}

StoredPoints locate_chunks(const InputFile& file, const LasHeader& header, ByteSpan description,
                           uint64_t limit) {
  const Decoder decoder(file, header, description);
  StoredPoints points{{}, limit, std::bind_front(&Decoder::read, decoder)};
  points.blocks = decoder.find_chunks(points.end);
  points.can_splice = decoder.can_splice(points.blocks);
  return points;
}

Bytes splice_classes(const LasHeader& header, ByteSpan stored, ByteSpan records) {
  // The classes' odds depend only on the returns and the channel, so all else can be 0, which is quick.
  constexpr int plain_format = 6;
  const size_t record_size = header.get(LasHeader::record_size), plain_size = standard_size(plain_format);
  LasHeader plain = header;
  plain.set(LasHeader::format_byte, plain_format);
  plain.set(LasHeader::record_size, plain_size);
  Bytes contexts(records.size() / record_size * plain_size);
  for (size_t from = returns_position, to = from; from < records.size();
       from += record_size, to += plain_size)
    std::memcpy(&contexts[to], &records[from], class_context_bytes);
  const Bytes coded = compress_records(plain, contexts);

  // The third layer, after those of x and y and of z.
  const auto size_position = [](const LasHeader& of) {
    return of.get(LasHeader::record_size) + 3 * sizeof(uint32_t);
  };
  const auto classes_in = [&](ByteSpan chunk, const LasHeader& of) {
    const auto [xy, z, classes] =
        load<std::array<uint32_t, 3>>(&chunk[size_position(of) - 2 * sizeof(uint32_t)]);
    const size_t start = of.get(LasHeader::record_size) + (1 + layer_count(of)) * sizeof(uint32_t) + xy + z;
    if (start + classes > chunk.size()) fail(ErrorCode::io, "the file changed while it was labelled");
    return chunk.subspan(start, classes);
  };
  const ByteSpan old = classes_in(stored, header), fresh = classes_in(coded, plain);
  Bytes chunk(stored.begin(), old.begin());
  chunk[class_position] = records[class_position];
  store(&chunk[size_position(header)], static_cast<uint32_t>(fresh.size()));
  append(chunk, fresh);
  append(chunk, {old.end(), stored.end()});
  return chunk;
}

Vlr describe_compression(const LasHeader& header, const Vlr* source) {
  const Compressor compressor = is_layered(header) ? Compressor::layered : Compressor::pointwise;
  const std::vector<Item> items = items_of(header);
  const Bytes payload = description_of(compressor, items, written_chunk_points);
  if (source == nullptr || load<Compressor>(source->payload().data()) != compressor ||
      !std::ranges::equal(source->payload().subspan(position::items), std::as_bytes(std::span(items)))) {
    return compression_vlr(payload);
  }
  Vlr vlr = *source;
  std::copy(payload.begin() + position::chunk_points, payload.end(),
            &vlr.bytes[Vlr::header_size(false) + position::chunk_points]);
  return vlr;
}

}  // namespace kpconv::io
