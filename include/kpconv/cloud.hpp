#pragma once

/// Point clouds and their files. The rules of <kpconv/kpconv.hpp> hold. A call that reads a file throws `io`
/// if it cannot, `invalid_file` if the file is cut, damaged or ambiguous, and `unsupported` if this build
/// cannot handle it. One that writes throws `io`, and `unsupported` or `invalid_argument` for what its format
/// cannot hold.

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

/// The units of a cloud's coordinates, from its coordinate reference system. Without one they are metres.
struct Units {
  double horizontal = 1;    ///< Metres in one unit of x and y.
  double vertical = 1;      ///< Metres in one unit of z. Negative if z is a depth.
  bool degrees = false;     ///< x and y are longitude and latitude, and `horizontal` means nothing.
  bool geocentric = false;  ///< The origin is the Earth's centre, and z is not up.
  bool assumed = false;     ///< Nothing states them, so they are taken as metres.
};

/// Reads "m", "cm", "mm", "ft", "us-ft" or a length in metres, or two of them, as in "us-ft,m", of which the
/// second is for z. Throws `invalid_argument`.
KPCONV_API Units parse_units(const std::string& text);

/// What a file does not say about itself.
struct ReadOptions {
  /// Replaces the units of the coordinate reference system.
  std::optional<Units> units;
  /// For text and ".bin": the name of each column, such as {"id", "y", "x", "z"}, in place of the header or a
  /// guess. "_" skips a column. Those past the list's end keep the header's names, or are skipped without
  /// one.
  std::vector<std::string> columns;
  /// For text: '.' or ','. With 0 the numbers must show which it is.
  char decimal_mark = 0;
  /// The field that holds the classes, if `Cloud::class_field` would not find it.
  std::string class_field;
};

/// How a field that a program sets is stored, where the format leaves a choice.
enum class FieldType { uint8, uint16, int32, float32, float64 };

/// A box round points, in their own units.
struct Bounds {
  std::array<double, 3> min;
  std::array<double, 3> max;
};

namespace detail {
struct CloudData;
struct Reading;
struct Writing;
}  // namespace detail

/// A point cloud in memory with everything else that its file held, so that writing it back changes only what
/// was set. Const methods are thread-safe.
class KPCONV_API Cloud {
 public:
  /// Reads LAS, LAZ, PLY, PCD, text or KITTI, on the context's threads. The first four are known by their
  /// content, whatever the file's name. `CloudReader` reads a file that is too large for memory.
  static Cloud read(Context& context, const std::filesystem::path& path, const ReadOptions& options = {});

  /// A cloud with no fields, from a copy of `[N, 3]` coordinates in host memory.
  explicit Cloud(View<const double> points);

  Cloud(Cloud&& other) noexcept;
  Cloud& operator=(Cloud&& other) noexcept;
  ~Cloud();

  /// N, the number of points, finite or not.
  std::int64_t size() const;
  /// `[N, 3]`, in the cloud's own units. Valid while the cloud lives.
  View<const double> points() const;
  /// The source's format, for people: "LAZ 1.4, point format 6".
  std::string format() const;
  /// Whether its class codes are LAS's, where 0 is never classified and 7 and 18 are noise.
  bool has_las_classes() const;
  /// From `ReadOptions::units`, or else from the coordinate reference system.
  Units units() const;
  /// The coordinate reference system, as WKT or as a code such as "EPSG:26915". Empty if there is neither.
  std::string crs() const;
  /// For a cloud made from coordinates: says what they are. The units are the system's unless they are given.
  /// Throws `invalid_argument` for a cloud from a file.
  void set_crs(const std::string& crs, const std::optional<Units>& units = {});

  /// The fields beside the coordinates, such as "intensity", "red" and "classification".
  std::vector<std::string> field_names() const;
  /// Whether it has the field. This and the calls below take a name in any letter case.
  bool has_field(const std::string& name) const;
  /// The field that holds the classes: the first that it has of "classification", CloudCompare's
  /// "scalar_Classification" and "class". Empty if it has none.
  std::string class_field() const;
  /// A field's N values as stored, after any scale and offset that the file gives it.
  /// Throws `invalid_argument` if there is no such field.
  std::vector<double> field(const std::string& name) const;
  /// The value that stands for a missing one in this field, if the file names one.
  std::optional<double> no_data(const std::string& name) const;
  /// The value of "red", "green" and "blue" that means full brightness, decided once for the whole cloud. For
  /// a batch that is the whole file, which the first call may have to read.
  double color_range() const;

  /// Sets the "classification" field to N codes, adding it if need be. In a cloud from LAS, a code of -1
  /// keeps the point's class. Whether the codes fit a format is checked when it is written.
  void set_classification(const std::vector<std::int32_t>& codes);

  /// Replaces or adds a field, with a value for each point. The name has up to 32 letters, digits, `_`, `-`
  /// and `.`, and is not a coordinate's. LAS keeps the description, of up to 32 bytes. "classification" is
  /// always `int32`. Throws `invalid_argument` for a value that an integer type does not hold.
  void set_field(const std::string& name, const std::vector<double>& values,
                 FieldType type = FieldType::float64, const std::string& description = {});

  /// One point for each occupied cell, at the mean position, with the commonest class, the mean colour and
  /// intensity, and the other fields of the cell's first point. `cell` is in the cloud's own units.
  /// Throws `model_mismatch` for degrees and geocentric coordinates.
  Cloud subsample(Context& context, double cell) const;

  /// Throws what `write` would throw for this path's format or folder once these codes are set, so that a job
  /// can refuse before it works. `codes` need only list each code once.
  void check_writable(const std::filesystem::path& path, const std::vector<std::int32_t>& codes = {}) const;

  /// Writes in the format of the path's extension, whole or not at all. What the format cannot hold is named
  /// in a warning.
  void write(Context& context, const std::filesystem::path& path) const;

 private:
  friend class CloudReader;
  friend class CloudWriter;
  explicit Cloud(std::unique_ptr<detail::CloudData> data);

  std::unique_ptr<detail::CloudData> data_;
};

/// Reads a file in batches, so that memory does not grow with it. The context must outlive the reader, whose
/// calls count as calls on it.
class KPCONV_API CloudReader {
 public:
  /// Takes what `Cloud::read` takes. Refuses a file that holds fewer points than it says; other damage may
  /// show only in `next`. Text is read through once to count its points.
  CloudReader(Context& context, const std::filesystem::path& path, const ReadOptions& options = {});
  CloudReader(CloudReader&& other) noexcept;
  CloudReader& operator=(CloudReader&& other) noexcept;
  ~CloudReader();

  /// The points in the file.
  std::int64_t size() const;
  /// A batch with no points: it has the file's format, units, fields and colour range, and `check_writable`.
  const Cloud& header() const;
  /// What the header claims, if it has bounds that could be true. Points may still lie outside them.
  std::optional<Bounds> stated_bounds() const;
  /// The true bounds of the finite points, if there are any. Reads the whole file, without moving the reader.
  std::optional<Bounds> measure_bounds() const;

  /// The next points in the file's order, or nothing after the last. A batch is whole blocks of the file,
  /// such as LAZ chunks: as many as fit in `points`, and at least one. Records wider than 256 bytes may make
  /// it smaller. A file with no points gives one empty batch.
  std::optional<Cloud> next(std::int64_t points = 1 << 20);
  /// Goes back to the first point.
  void rewind();

 private:
  friend class CloudWriter;
  friend struct detail::Access;
  const std::unique_ptr<detail::Reading>& state() const { return state_; }
  std::unique_ptr<detail::Reading> state_;
};

/// Writes a reader's batches as `Cloud::write` would write the whole. The reader's context must outlive it,
/// and its calls count as calls on that context.
class KPCONV_API CloudWriter {
 public:
  /// Throws what `check_writable` throws.
  CloudWriter(const CloudReader& source, const std::filesystem::path& path);
  CloudWriter(CloudWriter&& other) noexcept;
  CloudWriter& operator=(CloudWriter&& other) noexcept;
  /// Without `finish`, nothing is left behind.
  ~CloudWriter();

  /// Takes each of the source's batches once, in order, all with the same fields set. To convert, the first
  /// call may read the source through. After an error the file cannot be finished.
  void write(const Cloud& batch);
  /// Makes the file appear under its name. Throws `invalid_argument` if points are missing.
  void finish();

 private:
  std::unique_ptr<detail::Writing> state_;
};

}  // namespace kpconv
