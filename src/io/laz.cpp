/// The point data of a LAZ file is the position of a table, chunks that are compressed apart, and that table
/// of their sizes. In point formats 6 to 8 a chunk is its first record, a count, the sizes of its layers and
/// the layers, each of which holds one field.

#include "io/laz.hpp"

#include <lazperf/lazperf.hpp>

#include <cmath>
#include <limits>
#include <numeric>

namespace kpconv::io {
namespace {

constexpr uint32_t variable_chunks = std::numeric_limits<uint32_t>::max();
/// Each extra byte costs every thread some kilobytes of models.
constexpr int64_t most_extra_bytes = 4096;
/// The coder's best is about a hundredth of a bit for a point.
constexpr uint64_t most_points_in_a_byte = 2048;

/// For a chunk that is larger than a batch once decoded. Scans shrink five to twenty times.
constexpr uint64_t most_expansion = 100;

/// Positions in the compression VLR's payload.
namespace position {
constexpr size_t chunk_points = 12, index_records = 16, items = 32;
}

struct Codec {
  explicit Codec(const LasHeader& header)
      : format(header.point_format()),
        record_size(header.get(LasHeader::record_size)),
        extra_bytes(record_size - standard_size(format)) {}

  bool layered() const { return format >= 6; }
  std::uint16_t compressor() const { return layered() ? 3 : 2; }

  /// The VLR's list of a record's parts: their number, then the type, size and coder version of each.
  Bytes items() const {
    std::vector<std::uint16_t> list{0};
    const auto add = [&](int type, int64_t size) {
      ++list[0];
      for (const int64_t value : {int64_t{type}, size, int64_t{compressor()}}) list.push_back(value);
    };
    add(layered() ? 10 : 6, layered() ? 30 : 20);
    if (format == 1 || format == 3) add(7, 8);
    if (format == 2 || format == 3) add(8, 6);
    if (format == 7) add(11, 6);
    if (format == 8) add(12, 8);
    if (extra_bytes != 0) add(layered() ? 14 : 0, extra_bytes);
    const ByteSpan bytes = std::as_bytes(std::span(list));
    return {bytes.begin(), bytes.end()};
  }

  /// For each layer, the most bytes that decoding a point can take from it.
  std::vector<uint64_t> layer_appetites() const {
    std::vector<uint64_t> bytes{22, 7, 2, 2, 5, 5, 2, 5, 16};
    if (format >= 7) bytes.push_back(14);
    if (format == 8) bytes.push_back(6);
    bytes.insert(bytes.end(), extra_bytes, 2);
    return bytes;
  }

  int format;
  int64_t record_size;
  int64_t extra_bytes;
};

/// laz-perf does not check the allocations of its models, and would crash, so their room is tried first.
void require_room(const Codec& codec) {
  const size_t bytes = (8 << 20) + codec.extra_bytes * (32 << 10);
  void* const pages = allocate_pages(bytes);
  if (pages == nullptr) throw std::bad_alloc();
  release_pages(pages, bytes);
}

lazperf::OutputCb appending_to(Bytes& bytes) {
  return [&bytes](const unsigned char* from, size_t size) {
    append(bytes, std::as_bytes(std::span(from, size)));
  };
}

Bytes compress_chunk(const Codec& codec, ByteSpan records) {
  require_room(codec);
  Bytes compressed;
  const auto compressor =
      lazperf::build_las_compressor(appending_to(compressed), codec.format, codec.extra_bytes);
  for (size_t at = 0; at < records.size(); at += codec.record_size) {
    compressor->compress(reinterpret_cast<const char*>(&records[at]));
  }
  compressor->done();
  return compressed;
}

class Decoder {
 public:
  Decoder(const InputFile& file, const LasHeader& header) : file_(file), header_(header), codec_(header) {}

  /// Returns the points in a chunk, or `variable_chunks`.
  uint32_t check_description(ByteSpan description) const {
    if (description.size() < position::items)
      reject(file_, "is damaged: its compression record is too short");
    if (load<uint32_t>(description.data()) != codec_.compressor() ||
        !as_text(description.subspan(position::items)).starts_with(as_text(codec_.items()))) {
      fail(ErrorCode::unsupported,
           "cannot read {}: it is damaged, or compressed in a way that laz-perf does not know, such as "
           "LASzip 1's; "
           "decompress it with laszip",
           file_.path().string());
    }
    // Some writers of COPC give 0.
    const auto points = load<uint32_t>(&description[position::chunk_points]);
    return points == 0 ? variable_chunks : points;
  }

  /// Also gives the end of the table.
  std::vector<Block> read_table(uint32_t chunk_points, uint64_t count, uint64_t& end) const {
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
    if (number_at<uint32_t>(table) != 0 || entries > (table - first) / codec_.record_size + 1) damaged();
    end = table + 8;
    std::vector<lazperf::chunk> sizes;
    if (entries != 0) {
      const Bytes coded = file_.read(end, std::min(file_.size() - end, uint64_t{entries} * 16 + 16));
      ByteSpan rest = coded;
      check_coder_start(rest);
      sizes = lazperf::decompress_chunk_table(taking_from(rest), entries, chunk_points == variable_chunks);
      end += coded.size() - rest.size();
    }
    if (streamed && end == file_.size() - sizeof(uint64_t)) end = file_.size();
    return place_chunks(sizes, first, table, chunk_points, count);
  }

  void decode(const Block& chunk, std::span<std::byte> records) const {
    const Bytes stored = file_.read(chunk.start, chunk.bytes);
    if (codec_.layered()) {
      decode_bytes(with_padded_layers(stored, chunk.points), records);
      check_coordinates(stored, records);
    } else {
      check_coder_start(ByteSpan(stored).subspan(codec_.record_size));
      decode_bytes(stored, records);
    }
  }

 private:
  [[noreturn]] void damaged() const {
    reject(file_,
           "is damaged or cut short: its compressed data does not decode to the {} points in its header",
           header_.point_count());
  }

  template <class T>
  T number_at(uint64_t offset) const {
    return load<T>(file_.read(offset, sizeof(T)).data());
  }

  lazperf::InputCb taking_from(ByteSpan& rest) const {
    return [this, &rest](unsigned char* to, size_t size) {
      if (size > rest.size()) damaged();
      if (size == 1) {
        *to = static_cast<unsigned char>(rest[0]);  // The usual call, and too small for memcpy.
      } else {
        std::copy_n(rest.data(), size, reinterpret_cast<std::byte*>(to));
      }
      rest = rest.subspan(size);
    };
  }

  /// No encoder starts with all ones, and from there the decoder would index past its tables.
  void check_coder_start(ByteSpan coded) const {
    if (coded.size() >= 4 && load<int32_t>(coded.data()) == -1) damaged();
  }

  void check_expansion(uint64_t points, uint64_t bytes) const {
    const uint64_t most = std::max<uint64_t>(most_batch_bytes, most_expansion * bytes);
    if (points * codec_.record_size <= most) return;
    reject(file_,
           "has a chunk of {} bytes that claims {} points of {} bytes; at most {} bytes may come of it",
           bytes, points, codec_.record_size, most);
  }

  std::vector<Block> place_chunks(const std::vector<lazperf::chunk>& sizes, uint64_t start, uint64_t end,
                                  uint32_t chunk_points, uint64_t count) const {
    std::vector<Block> chunks;
    uint64_t found = 0;
    for (const lazperf::chunk& size : sizes) {
      const uint64_t bytes = size.offset;
      if (bytes > end - start) damaged();
      const bool has_record = bytes >= codec_.record_size + sizeof(uint32_t);
      uint64_t points =
          chunk_points == variable_chunks ? size.count : std::min<uint64_t>(chunk_points, count - found);
      if (points != 0 && has_record && codec_.layered())
        points = number_at<uint32_t>(start + codec_.record_size);
      if (points != 0) {
        if (!has_record || points > bytes * most_points_in_a_byte) damaged();
        check_expansion(points, bytes);
        chunks.push_back({static_cast<int64_t>(points), start, bytes});
      }
      start += bytes;
      found += points;
      if (found > count && chunk_points != variable_chunks) break;
    }
    if (found != count)
      reject(file_, "is damaged: its header says {} points, but its chunks hold {}", count, found);
    return chunks;
  }

  /// laz-perf copies each layer into a buffer and reads that without a bound, so a damaged layer would take
  /// it past the end. Zeros after each layer keep it inside whatever the layer holds.
  Bytes with_padded_layers(ByteSpan stored, uint64_t points) const {
    const std::vector<uint64_t> appetites = codec_.layer_appetites();
    const size_t sizes_start = codec_.record_size + sizeof(uint32_t);
    const size_t layers_start = sizes_start + appetites.size() * sizeof(uint32_t);
    if (stored.size() < layers_start) damaged();
    Bytes padded(stored.data(), stored.data() + layers_start);
    padded.reserve(stored.size() + std::reduce(appetites.begin(), appetites.end()) * points);
    ByteSpan rest = stored.subspan(layers_start);
    for (size_t layer = 0; layer < appetites.size(); ++layer) {
      const size_t size_position = sizes_start + layer * sizeof(uint32_t);
      const auto size = load<uint32_t>(&stored[size_position]);
      // An empty layer is a constant field. But the first layer is always read, and it decides whether the
      // scan angle, source and time are.
      const bool read_anyway = layer == 0 || layer == 5 || layer == 7 || layer == 8;
      if (size == 0 && !read_anyway) continue;
      const uint64_t room = size + appetites[layer] * points;
      if (size > rest.size() || room > std::numeric_limits<uint32_t>::max()) damaged();
      if (layer == 0 && size == 0 && points > 1) damaged();
      check_coder_start(rest.first(size));
      store(&padded[size_position], static_cast<uint32_t>(room));
      append(padded, rest.first(size));
      padded.resize(padded.size() + room - size);
      rest = rest.subspan(size);
    }
    if (!rest.empty()) damaged();
    return padded;
  }

  void decode_bytes(ByteSpan rest, std::span<std::byte> records) const {
    require_room(codec_);
    const auto decompressor =
        lazperf::build_las_decompressor(taking_from(rest), codec_.format, codec_.extra_bytes);
    for (size_t at = 0; at < records.size(); at += codec_.record_size) {
      decompressor->decompress(reinterpret_cast<char*>(&records[at]));
    }
    // A sound chunk is used up exactly.
    if (!rest.empty()) damaged();
  }

  /// LAZ has no checksum, but damage to the coordinates throws points out of the header's bounds. Since
  /// bounds can also be just wrong, such a chunk is compressed again, which gives a sound one's sizes back.
  void check_coordinates(ByteSpan stored, ByteSpan records) const {
    const std::array<Field, 3> axes = header_.axes();
    const std::array<double, 6> bounds = header_.get(LasHeader::bounds);
    bool inside = true;
    for (size_t at = 0; at < records.size(); at += codec_.record_size) {
      for (size_t axis = 0; axis < 3; ++axis) {
        const double value = load<int32_t>(&records[at + 4 * axis]) * axes[axis].scale + axes[axis].offset;
        const double slack = std::abs(axes[axis].scale);
        inside &= value <= bounds[2 * axis] + slack && value >= bounds[2 * axis + 1] - slack;
      }
    }
    if (inside) return;
    const Bytes again = compress_chunk(codec_, records);
    for (const size_t layer : {0, 1}) {
      const size_t at = codec_.record_size + (1 + layer) * sizeof(uint32_t);
      // Writers differ in whether they store a layer whose field is constant.
      const auto size = load<uint32_t>(&stored[at]);
      const auto size_again = load<uint32_t>(&again[at]);
      if (size != size_again && size != 0 && size_again != 0) damaged();
    }
  }

  const InputFile& file_;
  LasHeader header_;
  Codec codec_;
};

}  // namespace

void require_laz(std::string_view action, const std::filesystem::path& path, int point_format,
                 int64_t extra_bytes) {
  if (has_waveforms(point_format)) {
    fail(ErrorCode::unsupported,
         "cannot {} {}: the waveform point format {} is supported as LAS but not as LAZ", action,
         path.string(), point_format);
  }
  if (extra_bytes > most_extra_bytes) {
    fail(ErrorCode::unsupported,
         "cannot {} {}: {} extra bytes a point are supported as LAS, but only {} as LAZ", action,
         path.string(), extra_bytes, most_extra_bytes);
  }
}

StoredPoints locate_chunks(const InputFile& file, const LasHeader& header, ByteSpan description) {
  const uint64_t count = header.point_count();
  const Decoder decoder(file, header);
  const uint32_t chunk_points = decoder.check_description(description);
  StoredPoints points{
      {}, header.get(LasHeader::points_start), [decoder](const Block& chunk, std::span<std::byte> records) {
        decoder.decode(chunk, records);
      }};
  if (count != 0 || points.end != file.size())
    points.blocks = decoder.read_table(chunk_points, count, points.end);
  return points;
}

Vlr describe_compression(const LasHeader& header, const Vlr* source) {
  const Codec codec(header);
  Bytes payload(position::items);
  store(payload.data(), codec.compressor());
  store(&payload[4], std::array<std::uint8_t, 4>{3, 4, 3, 0});  // The LASzip release that this matches.
  append(payload, codec.items());
  Vlr vlr = source != nullptr ? *source : Vlr::make("laszip encoded", 22204, "kpconv with laz-perf", payload);
  std::byte* const settings = &vlr.bytes[Vlr::header_size(false)];
  store(settings + position::chunk_points, written_chunk_points);
  store(settings + position::index_records, std::array<int64_t, 2>{-1, -1});
  return vlr;
}

Bytes compress_records(const LasHeader& header, ByteSpan records) {
  return compress_chunk(Codec(header), records);
}

Bytes chunk_table(const std::vector<uint32_t>& sizes) {
  Bytes table(2 * sizeof(uint32_t));  // A version of 0, and the count.
  store(&table[sizeof(uint32_t)], static_cast<uint32_t>(sizes.size()));
  if (!sizes.empty()) lazperf::compress_chunk_table(appending_to(table), sizes);
  return table;
}

}  // namespace kpconv::io
