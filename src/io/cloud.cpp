#include <fmt/format.h>

#include <kpconv/cloud.hpp>

#include "core/views.hpp"
#include "io/crs/crs.hpp"
#include "io/crs/given_units.hpp"
#include "io/open_file.hpp"
#include "io/strings.hpp"
#include "io/writer.hpp"

namespace kpconv {
namespace {

constexpr const char* in_memory = "points in memory";

detail::CloudData& held(const std::unique_ptr<detail::CloudData>& data) {
  require(data != nullptr, "this cloud was moved from");
  return *data;
}

io::Scalar scalar_of(FieldType type) {
  constexpr std::array scalars{io::Scalar::uint8, io::Scalar::uint16, io::Scalar::int32, io::Scalar::float32,
                               io::Scalar::float64};
  require(static_cast<size_t>(type) < scalars.size(), "there is no field type {}", static_cast<int>(type));
  return scalars[static_cast<size_t>(type)];
}

/// What every format can hold as it is.
void check_field_name(const std::string& name) {
  const std::string lowered = io::lower_case(name);
  require(!name.empty() && name.size() <= io::longest_field_text && name != "_" &&
              lowered.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == std::string::npos,
          "a field's name is 1 to {} letters, digits, '_', '-' and '.', not {}", io::longest_field_text,
          io::excerpt(name));
  require(lowered != "x" && lowered != "y" && lowered != "z", "{} is a coordinate, not a field", name);
}

void apply(detail::CloudData& cloud, io::Change change) {
  const auto earlier = std::find_if(cloud.changes.begin(), cloud.changes.end(), [&](const io::Change& other) {
    return io::same_name(other.field.name, change.field.name);
  });
  (earlier == cloud.changes.end() ? cloud.changes.emplace_back() : *earlier) = std::move(change);
}

}  // namespace

Cloud Cloud::read(Context& context, const std::filesystem::path& path, const ReadOptions& options) {
  const io::OpenFile file(state_of(context), path, options);
  size_t block = 0;
  return Cloud(std::make_unique<detail::CloudData>(file.read(state_of(context).threads, block, file.size())));
}

Cloud::Cloud(View<const double> points) : data_(std::make_unique<detail::CloudData>()) {
  require(points.rows >= 0 && (points.cols == 3 || !points.present()),
          "the points must be [N, 3], not [{}, {}]", points.rows, points.cols);
  require(points.memory == Memory::host, "a cloud's points must be in host memory");
  require(points.stride >= points.cols, "the stride of the points is {}, less than 3", points.stride);
  require(points.data != nullptr || points.rows == 0, "the pointer of the points is null");
  data_->points = Array<double>(points.rows, 3);
  data_->records = Array<std::byte>(points.rows, 0);
  data_->format = in_memory;
  copy_on_host(bytes_of(points), bytes_of(data_->points.view()));
}

Cloud::Cloud(std::unique_ptr<detail::CloudData> data) : data_(std::move(data)) {}
Cloud::Cloud(Cloud&& other) noexcept = default;
Cloud& Cloud::operator=(Cloud&& other) noexcept = default;
Cloud::~Cloud() = default;

int64_t Cloud::size() const { return held(data_).size(); }
View<const double> Cloud::points() const { return held(data_).points.view(); }
std::string Cloud::format() const { return held(data_).format; }
bool Cloud::has_las_classes() const { return held(data_).origin && held(data_).origin->has_las_classes(); }
Units Cloud::units() const { return held(data_).units; }
std::string Cloud::crs() const { return held(data_).crs; }
bool Cloud::has_field(const std::string& name) const { return held(data_).find(name).has_value(); }
double Cloud::color_range() const { return held(data_).color_range(); }

void Cloud::set_crs(const std::string& crs, const std::optional<Units>& units) {
  detail::CloudData& cloud = held(data_);
  require(cloud.format == in_memory, "a cloud from a file has that file's coordinate reference system");
  if (units) io::check_units(*units);
  cloud.crs = crs;
  cloud.units = io::units_of_wkt(crs).units();
  if (units) cloud.units = io::overridden(cloud.units, *units);
}

std::string Cloud::class_field() const {
  const std::optional<io::Column> column = held(data_).classes();
  return column ? column->field.name : "";
}

std::vector<std::string> Cloud::field_names() const {
  std::vector<std::string> names;
  for (const io::Column& column : held(data_).columns()) names.push_back(column.field.name);
  return names;
}

std::vector<double> Cloud::field(const std::string& name) const try {
  const std::optional<io::Column> column = held(data_).find(name);
  if (!column) {
    const std::vector<std::string> names = field_names();
    fail(ErrorCode::invalid_argument, "the cloud has no field \"{}\"; it has {}", name,
         names.empty() ? "only coordinates" : io::listed(names));
  }
  std::vector<double> values(size());
  column->field.get(column->records, view_of(values));
  return values;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the field \"{}\"", name);
}

std::optional<double> Cloud::no_data(const std::string& name) const {
  const std::optional<io::Column> column = held(data_).find(name);
  return column ? column->field.no_data : std::nullopt;
}

void Cloud::set_classification(const std::vector<int32_t>& codes) {
  detail::CloudData& cloud = held(data_);
  require(std::ssize(codes) == cloud.size(), "there are {} class codes for {} points", codes.size(),
          cloud.size());
  io::Change change{{std::string(io::class_name), io::Scalar::int32}, {cloud.size(), sizeof(int32_t)}};
  const std::optional<io::Column> before = cloud.find(io::class_name);
  const bool keeps = before && cloud.origin && cloud.origin->has_las_classes();
  for (int64_t row = 0; row < cloud.size(); ++row)
    io::store(&change.values(row),
              keeps && codes[row] == -1 ? static_cast<int32_t>((*before)[row]) : codes[row]);
  apply(cloud, std::move(change));
}

void Cloud::set_field(const std::string& name, const std::vector<double>& values, FieldType type,
                      const std::string& description) try {
  detail::CloudData& cloud = held(data_);
  check_field_name(name);
  require(std::ssize(values) == cloud.size(), "there are {} values of {} for {} points", values.size(), name,
          cloud.size());
  require(description.size() <= io::longest_field_text, "the description of {} has {} bytes, and {} fit",
          name, description.size(), io::longest_field_text);
  const bool is_class = io::same_name(name, io::class_name);
  const io::Field field{
      .name = name, .type = is_class ? io::Scalar::int32 : scalar_of(type), .description = description};
  for (const double value : values)
    require(field.holds(value), "the integer type of {} does not hold the value {}", name, value);
  if (is_class) return set_classification(std::vector<int32_t>(values.begin(), values.end()));
  io::Change change{field, {cloud.size(), io::size_of(field.type)}};
  for (int64_t row = 0; row < cloud.size(); ++row) field.set(&change.values(row), values[row]);
  apply(cloud, std::move(change));
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the field \"{}\"", name);
}

void Cloud::check_writable(const std::filesystem::path& path, const std::vector<int32_t>& codes) const {
  io::output_format(path).check_cloud(held(data_), path, codes);
  // Only trying tells whether the folder takes a file. Without a commit, nothing stays.
  const OutputFile trial(path);
}

void Cloud::write(Context& context, const std::filesystem::path& path) const {
  const detail::CloudData& cloud = held(data_);
  io::Writer writer(state_of(context), path, cloud.size(), [&](const io::Visit& visit) { visit(cloud); });
  writer.write(cloud);
  writer.finish();
}

}  // namespace kpconv
