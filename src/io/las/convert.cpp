/// Makes LAS records of a cloud that came from elsewhere.

#include <fmt/ranges.h>

#include <cmath>
#include <limits>
#include <map>

#include "io/las/las.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

/// Points this near the first one fit 32 bits at a scale of 1.
constexpr double widest_extent = 2e9;

/// What one pass tells about all the points.
struct ValueRanges {
  ValueRanges(const Output& output, const CloudData& first) {
    const Threads& threads = output.context.threads;
    const std::vector<Column> wanted = first.columns();
    columns.resize(wanted.size());
    const auto include = [&](const CloudData& batch, bool changed) {
      const std::vector<Column> present = batch.columns();
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i].changed == changed)
          columns[i].include(range_of(threads, batch.size(), [&](int64_t row) { return present[i][row]; }));
      }
    };
    include(first, true);
    output.survey([&](const CloudData& batch) {
      check_las_conversion(batch, output.path);
      include(batch, false);
      for (int axis = 0; axis < 3; ++axis)
        axes[axis].include(
            range_of(threads, batch.size(), [&](int64_t row) { return batch.points(row, axis); }));
    });
  }

  std::array<Range, 3> axes;
  std::vector<Range> columns;
};

/// Gives an axis the coarsest decimal step, from a thousandth on, that keeps the coordinates as well as their
/// own type did. Failing that it takes the finest that spans them.
class Grid {
 public:
  Grid(const Output& output, const Range& range, bool single_precision) {
    if (range.low > range.high) return;
    offset_ = std::round(range.low + (range.high - range.low) / 2) + 0.0;
    reach_ = std::max(range.high - offset_, offset_ - range.low);
    const double precision = single_precision ? std::numeric_limits<float>::epsilon() / 2
                                              : std::numeric_limits<double>::epsilon() * 4;
    tolerance_ = std::max(std::abs(range.high), std::abs(range.low)) * precision;
    if (!spans(0))
      refuse(output.path, "LAS cannot hold points as far apart as {} and {}; write PLY instead", range.low,
             range.high);
    while (!spans(step_)) --step_;
  }

  /// What a step keeps, a tenth of it keeps too, so earlier batches need no second look.
  void refine(const Threads& threads, const CloudData& batch, int axis) {
    for (;; ++step_) {
      const double moved = range_of(threads, batch.size(), [&, step = scale()](int64_t row) {
                             const double value = batch.points(row, axis);
                             return std::abs(std::rint((value - offset_) / step) * step + offset_ - value);
                           }).high;
      if (moved <= tolerance_) return;
      if (spans(step_ + 1)) continue;
      moved_ = std::max(moved_, moved);
      return;
    }
  }

  double scale() const { return scales[step_]; }
  double offset() const { return offset_; }
  /// How far a point moves, if that is more than its type explains.
  double moved() const { return moved_; }

 private:
  static constexpr std::array scales{1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9};

  bool spans(size_t step) const {
    return step < scales.size() && reach_ / scales[step] < std::numeric_limits<int32_t>::max();
  }

  size_t step_ = 3;
  double offset_ = 0, reach_ = 0, tolerance_ = 0, moved_ = 0;
};

void choose_grids(const Output& output, const ValueRanges& ranges, bool single_precision, LasHeader& header) {
  std::vector<Grid> grids;
  for (const Range& range : ranges.axes) grids.emplace_back(output, range, single_precision);
  output.survey([&](const CloudData& batch) {
    for (int axis = 0; axis < 3; ++axis) grids[axis].refine(output.context.threads, batch, axis);
  });
  const std::array scales{grids[0].scale(), grids[1].scale(), grids[2].scale()};
  header.set(LasHeader::scales, scales);
  header.set(LasHeader::offsets, {grids[0].offset(), grids[1].offset(), grids[2].offset()});
  if (const double moved = std::max({grids[0].moved(), grids[1].moved(), grids[2].moved()}); moved != 0) {
    output.warn("holds coordinates in steps of {}, which moves them by up to {:.2g}; PLY keeps them",
                fmt::join(scales, ", "), moved);
  }
}

class Planner {
 public:
  Planner(const Output& output, const CloudData& first, const ValueRanges& ranges, int point_format)
      : output_(output), first_(first), record_size_(standard_size(point_format)) {
    for (const Field& field : standard_fields(point_format)) {
      taken_.claim(field.name);
      if (const std::optional<Column> source = first.find_standard(field.name))
        standard_.emplace(source->field.name, field);
    }
    const std::vector<Column> columns = first.columns();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!add_standard(i, columns[i], ranges.columns[i])) add_extra(i, columns[i]);
    }
    warn_of_dropped(output, first, dropped_);
  }

  const std::vector<Transfer>& transfers() const { return transfers_; }
  const std::vector<Field>& extra_fields() const { return extra_; }

 private:
  /// LAS wants colours and intensities in 16 bits. Returns what stretches this column to them, if it is one.
  std::optional<double> stretch_of(const Field& target, const Column& column, const Range& range) const {
    const bool color = is_color(target.name);
    if (!color && (target.name != "intensity" || is_integer(column.plain_type()))) return {};
    const double full = color ? first_.color_range() : 1;
    if (!range.within(0, full)) return {};
    return widest_color_range / full;
  }

  bool add_standard(size_t index, const Column& column, Range range) {
    const auto found = standard_.find(column.field.name);
    if (found == standard_.end()) return false;
    const Field& field = found->second;
    const std::optional<double> stretch = stretch_of(field, column, range);
    // A point without a label becomes class 0, "never classified".
    if (field.name == class_name && range.low == -1) range.include(range.low = 0);
    if (!stretch && !range.fits(field)) return false;
    transfers_.push_back({index, field, stretch.value_or(1)});
    standard_.erase(found);
    return true;
  }

  void add_extra(size_t index, const Column& column) {
    const std::string& name = column.field.name;
    if (extra_.size() == max_described_fields) return dropped_.push_back(name);
    constexpr size_t longest_before_number = 27;
    std::string stored = taken_.has(name) || standard_.contains(name) ? "source_" + name : name;
    if (stored.size() > (stored == name ? longest_field_text : longest_before_number))
      stored.resize(longest_before_number);
    stored = taken_.claim(stored);
    if (stored != name) {
      output_.warn("has the field {} as {}, since LAS cannot hold it under its own name", excerpt(name),
                   excerpt(stored));
    }
    extra_.push_back({.name = stored,
                      .type = column.plain_type(),
                      .position = record_size_,
                      .description = column.field.description});
    transfers_.push_back({index, extra_.back()});
    record_size_ += size_of(column.plain_type());
  }

  const Output& output_;
  const CloudData& first_;
  std::map<std::string, Field> standard_;  ///< Those not filled yet, by the name of their source.
  int64_t record_size_;
  TakenNames taken_{"x", "y", "z"};
  std::vector<std::string> dropped_;
  std::vector<Field> extra_;
  std::vector<Transfer> transfers_;
};

/// The date stays 0, so that the same cloud gives the same file.
LasHeader new_header(int point_format) {
  LasHeader header{Bytes(LasHeader::size_1_4)};
  std::memcpy(header.bytes.data(), "LASF", 4);
  const std::string software = fmt::format("kpconv {}", version());
  std::memcpy(&header.bytes[LasHeader::software_position], software.data(), software.size());
  header.set(LasHeader::major_version, 1);
  header.set(LasHeader::minor_version, 4);
  header.set(LasHeader::encoding, LasHeader::wkt_bit);
  header.set(LasHeader::size, LasHeader::size_1_4);
  header.set(LasHeader::format_byte, point_format);
  header.set(LasHeader::record_size, standard_size(point_format));
  return header;
}

}  // namespace

void check_las_conversion(const CloudData& cloud, const std::filesystem::path& path) {
  const Array<double>& points = cloud.points;
  for (int64_t row = 0; row < points.rows(); ++row) {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(points(row, axis) - points(0, axis)) <= widest_extent) continue;
      refuse(path, "LAS cannot hold point {}, whose {} is {}{}; write PLY instead", cloud.first_point + row,
             "xyz"[axis], points(row, axis),
             std::isfinite(points(row, axis)) ? ", so far from those before it" : "");
    }
  }
}

LasPlan plan_conversion(const Output& output, const CloudData& first) {
  const bool has_color = first.find("red") && first.find("green") && first.find("blue");
  const int format = !has_color ? 6 : first.find("nir") ? 8 : 7;
  const ValueRanges ranges(output, first);
  const Planner planner(output, first, ranges, format);
  LasPlan plan;
  plan.transfers = planner.transfers();
  plan.las.header = new_header(format);
  if (const std::optional<Column> times = first.find_standard("gps_time");
      times && first.size() > 0 && std::abs((*times)[0]) > seconds_in_week)
    plan.las.header.set(LasHeader::encoding, LasHeader::wkt_bit | LasHeader::standard_time_bit);
  choose_grids(output, ranges, first.single_precision, plan.las.header);
  add_extra_bytes(output.path, planner.extra_fields(), plan.las);
  plan.blank.resize(plan.las.header.get(LasHeader::record_size));
  for (const char* name : {"return_number", "number_of_returns"})
    standard_field(format, name).set(plan.blank.data(), 1);
  return plan;
}

}  // namespace kpconv::io
