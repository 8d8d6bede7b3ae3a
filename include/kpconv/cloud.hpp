#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

/// The units of a cloud's coordinates, from its coordinate reference system. Without one they are metres.
struct Units {
  double horizontal = 1;  ///< Metres in one unit of x and y.
  double vertical = 1;    ///< Metres in one unit of z.
  bool degrees = false;   ///< x and y are longitude and latitude, and `horizontal` means nothing.
};

namespace detail {
struct CloudData;
}

/// A point cloud in memory with everything else that its file held, so that writing it back changes only what
/// was set. Const methods are thread-safe.
class KPCONV_API Cloud {
 public:
  /// Reads LAS, LAZ, PLY or KITTI `.bin`, on the context's threads. LAS and PLY are known by their content,
  /// whatever the file's name.
  static Cloud read(Context& context, const std::filesystem::path& path);

  /// A cloud with no fields, from a copy of `[N, 3]` coordinates in host memory.
  explicit Cloud(View<const double> points);

  Cloud(Cloud&& other) noexcept;
  Cloud& operator=(Cloud&& other) noexcept;
  ~Cloud();

  std::int64_t size() const;
  /// `[N, 3]`, in the cloud's own units. Valid while the cloud lives.
  View<const double> points() const;
  /// The source's format, for people: "LAZ 1.4, point format 6".
  std::string format() const;
  Units units() const;

  /// The fields beside the coordinates, such as "intensity", "red" and "classification". The calls below take
  /// a name in any letter case.
  std::vector<std::string> field_names() const;
  bool has_field(const std::string& name) const;
  /// A field's values as stored, after any scale and offset that the file gives it. Throws `invalid_argument`
  /// if there is no such field.
  std::vector<double> field(const std::string& name) const;
  /// The value of "red", "green" and "blue" that means full brightness, decided once for the whole cloud.
  double color_range() const;

  /// Sets the "classification" field, adding it if need be. In a cloud from LAS, a code of -1 keeps the
  /// point's class. Whether the codes fit a format is checked when it is written.
  void set_classification(const std::vector<std::int32_t>& codes);

  /// One point for each occupied cell, at the mean position, with the commonest class, the mean colour and
  /// intensity, and the other fields of the cell's first point. `cell` is in the cloud's own units.
  Cloud subsample(Context& context, double cell) const;

  /// Throws what `write` would throw for this path's format or folder once these codes are set, so that a job
  /// can refuse before it works. `codes` need only list each code once.
  void check_writable(const std::filesystem::path& path, const std::vector<std::int32_t>& codes = {}) const;

  /// Writes in the format of the path's extension, whole or not at all. What the format cannot hold is named
  /// in a warning.
  void write(Context& context, const std::filesystem::path& path) const;

 private:
  explicit Cloud(std::unique_ptr<detail::CloudData> data);

  std::unique_ptr<detail::CloudData> data_;
};

}  // namespace kpconv
