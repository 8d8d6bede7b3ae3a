#include <kpconv/cloud.hpp>

#include <new>

#include "core/views.hpp"
#include "io/formats.hpp"

namespace kpconv {
namespace {

detail::CloudData& held(const std::unique_ptr<detail::CloudData>& data) {
  require(data != nullptr, "this cloud was moved from");
  return *data;
}

io::Output output_of(const detail::CloudData& cloud, const std::filesystem::path& path,
                     std::span<const int32_t> codes = {}) {
  if (codes.empty() && cloud.labels) codes = *cloud.labels;
  return {cloud, path, codes};
}

io::Format checked_format(const io::Output& output) {
  const io::Format format = io::output_format(output.path);
  if (format.check != nullptr) format.check(output);
  return format;
}

}  // namespace

Cloud Cloud::read(Context& context, const std::filesystem::path& path) {
  const InputFile file(path);
  try {
    return Cloud(std::make_unique<detail::CloudData>(io::input_format(file).read(context.state(), file)));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory while reading {}", path.string());
  }
}

Cloud::Cloud(View<const double> points) : data_(std::make_unique<detail::CloudData>()) {
  require(points.rows >= 0 && (points.cols == 3 || !points.present()),
          "the points must be [N, 3], not [{}, {}]", points.rows, points.cols);
  require(points.memory == Memory::host, "a cloud's points must be in host memory");
  require(points.stride >= points.cols, "the stride of the points is {}, less than 3", points.stride);
  require(points.data != nullptr || points.rows == 0, "the pointer of the points is null");
  data_->points = Array<double>(points.rows, 3);
  data_->records = Array<std::byte>(points.rows, 0);
  data_->format = "points in memory";
  copy_on_host(bytes_of(points), bytes_of(data_->points.view()));
}

Cloud::Cloud(std::unique_ptr<detail::CloudData> data) : data_(std::move(data)) {}
Cloud::Cloud(Cloud&& other) noexcept = default;
Cloud& Cloud::operator=(Cloud&& other) noexcept = default;
Cloud::~Cloud() = default;

int64_t Cloud::size() const { return held(data_).size(); }
View<const double> Cloud::points() const { return held(data_).points.view(); }
std::string Cloud::format() const { return held(data_).format; }
Units Cloud::units() const { return held(data_).units; }
bool Cloud::has_field(const std::string& name) const { return held(data_).find(name).has_value(); }
double Cloud::color_range() const { return held(data_).color_range(); }

std::vector<std::string> Cloud::field_names() const {
  std::vector<std::string> names;
  for (const io::Column& column : held(data_).columns()) names.push_back(column.field.name);
  return names;
}

std::vector<double> Cloud::field(const std::string& name) const {
  const std::optional<io::Column> column = held(data_).find(name);
  if (!column) {
    const std::vector<std::string> names = field_names();
    fail(ErrorCode::invalid_argument, "the cloud has no field \"{}\"; it has {}", name,
         names.empty() ? "only coordinates" : fmt::format("{}", fmt::join(names, ", ")));
  }
  std::vector<double> values(size());
  for (int64_t row = 0; row < std::ssize(values); ++row) values[row] = (*column)[row];
  return values;
}

void Cloud::set_classification(const std::vector<int32_t>& codes) {
  detail::CloudData& cloud = held(data_);
  require(std::ssize(codes) == cloud.size(), "there are {} class codes for {} points", codes.size(),
          cloud.size());
  std::vector<int32_t> labels = codes;
  const std::optional<io::Column> before = cloud.find(io::class_name);
  if (before && cloud.origin && cloud.origin->keeps_unlabelled_class()) {
    for (int64_t row = 0; row < cloud.size(); ++row) {
      if (labels[row] == -1) labels[row] = static_cast<int32_t>((*before)[row]);
    }
  }
  cloud.labels = std::move(labels);
}

void Cloud::check_writable(const std::filesystem::path& path, const std::vector<int32_t>& codes) const {
  checked_format(output_of(held(data_), path, codes));
  // Only trying tells whether the folder takes a file. Without a commit, nothing stays.
  const OutputFile trial(path);
}

void Cloud::write(Context& context, const std::filesystem::path& path) const {
  const io::Output output = output_of(held(data_), path);
  const io::Format format = checked_format(output);
  OutputFile file(path);
  format.write(context.state(), output, file);
  file.commit();
}

}  // namespace kpconv
