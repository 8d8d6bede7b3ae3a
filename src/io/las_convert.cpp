/// Makes LAS records of a cloud that came from elsewhere.

#include <cmath>
#include <limits>

#include "io/las.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

/// Points this near the first one fit 32 bits at a scale of 1.
constexpr double widest_extent = 2e9;

/// A column's way into a record.
struct Transfer {
  Column from;
  Field to;
  double factor = 1;
};

/// Gives an axis the coarsest decimal step, from a thousandth on, that keeps the coordinates as well as their
/// own type did. Failing that it takes the finest that spans them, and returns how far points then move.
double choose_grid(const Threads& threads, const CloudData& cloud, int axis, Field& field) {
  if (cloud.size() == 0) {
    field.scale = 0.001;
    return 0;
  }
  const auto largest_of = [&](const auto& measure) {
    return largest(threads, cloud.size(), [&](int64_t row) { return measure(cloud.points(row, axis)); });
  };
  const double first = cloud.points(0, axis);
  const double high = first + largest_of([&](double value) { return value - first; });
  const double low = first - largest_of([&](double value) { return first - value; });
  field.offset = std::round(low + (high - low) / 2) + 0.0;
  const double reach = std::max(high - field.offset, field.offset - low);
  const double precision = cloud.single_precision ? std::numeric_limits<float>::epsilon() / 2
                                                  : std::numeric_limits<double>::epsilon() * 4;
  const double tolerance = std::max(std::abs(high), std::abs(low)) * precision;
  double moved = 0;
  constexpr std::array scales{1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9};
  for (const double scale : scales) {
    if (reach / scale >= std::numeric_limits<int32_t>::max()) break;
    field.scale = scale;
    moved = largest_of([&](double value) {
      return std::abs(std::rint((value - field.offset) / scale) * scale + field.offset - value);
    });
    if (moved <= tolerance && scale <= 1e-3) break;
  }
  return moved <= tolerance ? 0 : moved;
}

void choose_grids(const ContextState& context, const Output& output, LasHeader& header) {
  std::array<double, 3> scales{};
  std::array<double, 3> offsets{};
  double moved = 0;
  for (int axis = 0; axis < 3; ++axis) {
    Field field;
    moved = std::max(moved, choose_grid(context.threads, output.cloud, axis, field));
    scales[axis] = field.scale;
    offsets[axis] = field.offset;
  }
  header.set(LasHeader::scales, scales);
  header.set(LasHeader::offsets, offsets);
  if (moved == 0) return;
  context.warn(
      fmt::format("{} holds coordinates in steps of {}, which moves them by up to {:.2g}; PLY keeps them",
                  output.path.string(), fmt::join(scales, ", "), moved));
}

class Planner {
 public:
  Planner(const ContextState& context, const Output& output, int point_format)
      : context_(context),
        output_(output),
        standard_(standard_fields(point_format)),
        record_size_(standard_size(point_format)) {
    for (const Field& field : standard_) taken_.push_back(field.name);
    for (const Column& column : output.cloud.columns()) {
      if (!add_standard(column)) add_extra(column);
    }
    warn_of_dropped(context, output, dropped_);
  }

  const std::vector<Transfer>& transfers() const { return transfers_; }
  const std::vector<Field>& extra_fields() const { return extra_; }
  int64_t record_size() const { return record_size_; }

 private:
  template <class Test>
  bool all_values(const Column& column, const Test& test) const {
    return largest(context_.threads, output_.cloud.size(), [&](int64_t row) { return !test(column[row]); }) ==
           0;
  }

  /// LAS wants colours and intensities in 16 bits. Returns what stretches this column to them, if it is one.
  std::optional<double> stretch_of(const Column& column) const {
    const bool color = is_color(column.field.name);
    if (!color && (!same_name(column.field.name, "intensity") || is_integer(column.plain_type()))) return {};
    const double range = color ? output_.cloud.color_range() : 1;
    if (!all_values(column, [&](double value) { return value >= 0 && value <= range; })) return {};
    return 65535 / range;
  }

  bool add_standard(const Column& column) {
    const std::string& name = column.field.name;
    const auto field = std::find_if(standard_.begin(), standard_.end(),
                                    [&](const Field& f) { return same_name(f.name, name); });
    if (field == standard_.end() || output_.cloud.find(field->name)->field.name != name) return false;
    const std::optional<double> stretch = stretch_of(column);
    // A point without a label becomes class 0, "never classified".
    const auto fits = [&](double value) {
      return field->holds(value) || (value == -1 && field->name == class_name);
    };
    if (!stretch && !all_values(column, fits)) return false;
    transfers_.push_back({column, *field, stretch.value_or(1)});
    standard_.erase(field);
    return true;
  }

  void add_extra(const Column& column) {
    const std::string& name = column.field.name;
    if (extra_.size() == most_described_fields) return dropped_.push_back(name);
    const auto is_taken = [&](const std::string& other) { return same_name(other, name); };
    constexpr size_t longest = 32;
    constexpr size_t longest_before_number = 27;
    std::string stored = std::any_of(taken_.begin(), taken_.end(), is_taken) ? "source_" + name : name;
    if (stored.size() > (stored == name ? longest : longest_before_number))
      stored.resize(longest_before_number);
    stored = claim_name(stored, taken_);
    if (stored != name) {
      context_.warn(fmt::format("{} has the field {} as {}, since LAS cannot hold it under its own name",
                                output_.path.string(), excerpt(name), excerpt(stored)));
    }
    transfers_.push_back({column, extra_.emplace_back(Field{stored, column.plain_type(), record_size_})});
    record_size_ += size_of(column.plain_type());
  }

  const ContextState& context_;
  const Output& output_;
  std::vector<Field> standard_;  ///< Those not filled yet.
  int64_t record_size_;
  std::vector<std::string> taken_{"x", "y", "z"};
  std::vector<std::string> dropped_;
  std::vector<Field> extra_;
  std::vector<Transfer> transfers_;
};

/// The date stays 0, so that the same cloud gives the same file.
LasHeader new_header(int point_format, int64_t record_size) {
  LasHeader header{Bytes(LasHeader::size_1_4)};
  std::memcpy(header.bytes.data(), "LASF", 4);
  const std::string software = fmt::format("kpconv {}", version());
  std::memcpy(&header.bytes[LasHeader::software_position], software.data(), software.size());
  header.set(LasHeader::major_version, 1);
  header.set(LasHeader::minor_version, 4);
  header.set(LasHeader::encoding, LasHeader::wkt_bit);
  header.set(LasHeader::size, LasHeader::size_1_4);
  header.set(LasHeader::format_byte, point_format);
  header.set(LasHeader::record_size, record_size);
  return header;
}

}  // namespace

void check_las_conversion(const Output& output) {
  const Array<double>& points = output.cloud.points;
  for (int64_t row = 0; row < points.rows(); ++row) {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(points(row, axis) - points(0, axis)) <= widest_extent) continue;
      fail(ErrorCode::unsupported,
           "cannot write {}: LAS cannot hold point {}, whose {} is {}{}; write PLY instead",
           output.path.string(), row, "xyz"[axis], points(row, axis),
           std::isfinite(points(row, axis)) ? ", so far from the first point" : "");
    }
  }
}

CloudData convert_to_las(const ContextState& context, const Output& output) {
  const CloudData& source = output.cloud;
  const bool has_color = source.find("red") && source.find("green") && source.find("blue");
  const int format = !has_color ? 6 : source.find("nir") ? 8 : 7;
  const Planner plan(context, output, format);
  LasOrigin las;
  las.header = new_header(format, plan.record_size());
  choose_grids(context, output, las.header);
  if (!plan.extra_fields().empty()) las.vlrs.push_back(describe_extra_bytes(plan.extra_fields()));

  Bytes blank(plan.record_size());
  for (const char* name : {"return_number", "number_of_returns"})
    standard_field(format, name).set(blank.data(), 1);
  CloudData cloud;
  cloud.points = Array<double>(source.size(), 3);
  cloud.records = Array<std::byte>(source.size(), plan.record_size());
  context.threads.parallel_for(source.size(), point_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      std::copy_n(&source.points(row), 3, &cloud.points(row));
      std::copy(blank.begin(), blank.end(), &cloud.records(row));
      for (const Transfer& transfer : plan.transfers()) {
        transfer.to.set(&cloud.records(row), transfer.from[row] * transfer.factor);
      }
    }
  });
  cloud.origin = las.for_new_points(context, cloud);
  return cloud;
}

}  // namespace kpconv::io
