/// Each size is stored as its difference from the one before, by an adaptive arithmetic coder. The constants
/// are those of the LAZ specification.

#include "io/las/chunk_table.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace kpconv::io {
namespace {

/// An interval that is shorter gains a byte.
constexpr uint32_t min_length = 1 << 24;

/// The running odds of some symbols.
class Odds {
 public:
  /// A lone bit has coarser odds, which adapt sooner.
  static Odds of_bit() { return {2, 13, 4, 64}; }
  static Odds of(uint32_t symbols) { return {symbols, 15, (symbols + 6) / 2, (symbols + 6) * 8}; }

  uint32_t size() const { return counts_.size(); }

  /// Narrows an interval's length to the symbol's part, and returns where that part starts.
  uint32_t narrow(uint32_t symbol, uint32_t& length) {
    const uint32_t start = start_of(symbol, length);
    length = (symbol + 1 == size() ? length : start_of(symbol + 1, length)) - start;
    ++counts_[symbol];
    if (--until_update_ == 0) {
      update();
      until_update_ = period_ = std::min(period_ * 5 / 4, max_period_);
    }
    return start;
  }

  uint32_t start_of(uint32_t symbol, uint32_t length) const { return starts_[symbol] * (length >> bits_); }

 private:
  Odds(uint32_t symbols, int bits, uint32_t period, uint32_t max_period)
      : counts_(symbols, 1), starts_(symbols), bits_(bits), period_(period), max_period_(max_period) {
    update();
  }

  void update() {
    uint32_t total = 0;
    for (const uint32_t count : counts_) total += count;
    if (total > 1U << bits_) total = halve(total);
    const uint32_t scale = 0x80000000U / total;
    for (uint32_t symbol = 0, sum = 0; symbol < size(); sum += counts_[symbol++])
      starts_[symbol] = scale * sum >> (31 - bits_);
  }

  uint32_t halve(uint32_t total) {
    uint32_t halved = 0;
    for (uint32_t& count : counts_) halved += count = (count + 1) / 2;
    if (bits_ == 15) return halved;
    counts_[1] = std::max((total + 1) / 2 - counts_[0], 1U);
    return counts_[0] + counts_[1];
  }

  std::vector<uint32_t> counts_, starts_;
  int bits_;
  uint32_t period_, max_period_, until_update_ = period_;
};

/// A difference is its width in bits, its top eight bits by the odds for that width, and the rest as it is.
struct DifferenceOdds {
  DifferenceOdds() {
    for (uint32_t width = 1; width < 32; ++width) top.push_back(Odds::of(1 << std::min(width, 8U)));
  }
  Odds points_width = Odds::of(33), bytes_width = Odds::of(33);
  std::vector<Odds> top{Odds::of_bit()};
};

uint32_t raw_bits(uint32_t width) { return width > 8 ? width - 8 : 0; }

/// More raw bits than this come in two parts, the low 16 first.
constexpr uint32_t max_raw_bits = 19;

class TableDecoder {
 public:
  explicit TableDecoder(ByteSpan& coded) : rest_(coded) {
    for (int i = 0; i < 4; ++i) take_byte();
  }

  bool sound() const { return sound_ && value_ < length_; }

  void advance(ChunkSize& size, bool with_points) {
    if (with_points) size.points += difference(odds_.points_width);
    size.bytes += difference(odds_.bytes_width);
  }

 private:
  uint32_t difference(Odds& widths) {
    const uint32_t width = symbol(widths);
    if (width == 32) return 0x80000000U;
    const uint32_t top = symbol(odds_.top[width]);
    if (width == 0) return top;
    const uint32_t code = top << raw_bits(width) | raw(raw_bits(width));
    return code >= 1U << (width - 1) ? code + 1 : code - ((1U << width) - 1);
  }

  uint32_t symbol(Odds& odds) {
    uint32_t found = 0;
    while (found + 1 < odds.size() && odds.start_of(found + 1, length_) <= value_) ++found;
    value_ -= odds.narrow(found, length_);
    refill();
    return found;
  }

  uint32_t raw(uint32_t bits) {
    if (bits == 0) return 0;
    if (bits > max_raw_bits) {
      const uint32_t low = raw(16);
      return raw(bits - 16) << 16 | low;
    }
    length_ >>= bits;
    const uint32_t number = value_ / length_;
    value_ %= length_;
    refill();
    return number;
  }

  void refill() {
    for (; length_ < min_length; length_ <<= 8) take_byte();
  }

  void take_byte() {
    sound_ &= !rest_.empty();
    if (!sound_) return;
    value_ = value_ << 8 | static_cast<uint32_t>(rest_[0]);
    rest_ = rest_.subspan(1);
  }

  ByteSpan& rest_;
  DifferenceOdds odds_;
  uint32_t value_ = 0, length_ = ~0U;
  bool sound_ = true;
};

class TableEncoder {
 public:
  explicit TableEncoder(Bytes& coded) : coded_(coded) {}

  void put_bytes_difference(uint32_t difference) {
    const bool positive = static_cast<int32_t>(difference) > 0;
    const auto width = static_cast<uint32_t>(std::bit_width(positive ? difference - 1 : 0 - difference));
    add(odds_.bytes_width.narrow(width, length_));
    if (width == 32) return;
    const uint32_t code = width == 0 ? difference
                          : positive ? difference - 1
                                     : difference + (1U << width) - 1;
    add(odds_.top[width].narrow(code >> raw_bits(width), length_));
    raw(code, raw_bits(width));
  }

  /// Leaves exactly the bytes that a decoder takes.
  void finish() {
    const bool wide = length_ > 2 * min_length;
    length_ = wide ? min_length >> 1 : min_length >> 9;
    add(wide ? min_length : min_length >> 1);
    coded_.resize(coded_.size() + (wide ? 3 : 2));
  }

 private:
  void raw(uint32_t number, uint32_t bits) {
    if (bits == 0) return;
    if (bits > max_raw_bits) {
      raw(number, 16);
      return raw(number >> 16, bits - 16);
    }
    length_ >>= bits;
    add((number & ((1U << bits) - 1)) * length_);
  }

  void add(uint32_t step) {
    base_ += step;
    bool carry = base_ < step;
    for (auto byte = coded_.rbegin(); carry; ++byte) {
      *byte = static_cast<std::byte>(static_cast<int>(*byte) + 1);
      carry = *byte == std::byte{};
    }
    for (; length_ < min_length; length_ <<= 8, base_ <<= 8)
      coded_.push_back(static_cast<std::byte>(base_ >> 24));
  }

  Bytes& coded_;
  DifferenceOdds odds_;
  uint32_t base_ = 0, length_ = ~0U;
};

}  // namespace

std::optional<std::vector<ChunkSize>> decode_chunk_table(ByteSpan& coded, uint32_t count, bool with_points) {
  std::vector<ChunkSize> sizes;
  if (count == 0) return sizes;
  TableDecoder decoder(coded);
  for (ChunkSize size; sizes.size() < count; sizes.push_back(size)) {
    decoder.advance(size, with_points);
    if (!decoder.sound()) return std::nullopt;
  }
  return sizes;
}

Bytes encode_chunk_table(std::span<const uint32_t> chunk_bytes) {
  Bytes table(2 * sizeof(uint32_t));
  store(&table[sizeof(uint32_t)], static_cast<uint32_t>(chunk_bytes.size()));
  if (chunk_bytes.empty()) return table;
  TableEncoder encoder(table);
  for (uint32_t before = 0; const uint32_t bytes : chunk_bytes)
    encoder.put_bytes_difference(bytes - std::exchange(before, bytes));
  encoder.finish();
  return table;
}

}  // namespace kpconv::io
