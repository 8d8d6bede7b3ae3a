#include <kpconv/scores.hpp>
#include <kpconv/survey.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "core/system.hpp"
#include "label/las_codes.hpp"
#include "label/tiles/squares.hpp"
#include "survey/preview/georeference.hpp"
#include "survey/preview/legend.hpp"
#include "survey/preview/png.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;
using io::Color;

constexpr double max_pixels_across = 2400;
constexpr int min_picture_side = 600;
constexpr double points_in_a_pixel = 1.5;

struct Pixel {
  float height = NAN;
  int32_t code = -1;

  bool empty() const { return std::isnan(height); }
};

Color color_of(int32_t code) {
  static const std::map<int32_t, Color> las{{0, {190, 190, 190}}, {1, {125, 125, 140}}, {2, {222, 200, 158}},
                                            {3, {170, 210, 110}}, {4, {115, 180, 85}},  {5, {70, 155, 75}},
                                            {6, {222, 90, 70}},   {9, {90, 150, 220}},  {14, {250, 190, 0}},
                                            {17, {150, 115, 190}}};
  if (code < 0 || las.contains(code)) return las.at(std::max(code, 0));
  // Steps of the golden angle keep the hues of nearby codes apart.
  const auto channel = [&](double phase) {
    return static_cast<int>(150 + 90 * std::cos(2.39996 * code + phase));
  };
  return {channel(0), channel(2.094), channel(4.189)};
}

/// The highest point of each pixel.
class TopView {
 public:
  TopView(const Box& box, int64_t points) : box_(box) {
    const double east = box.high[0] - box.low[0];
    const double north = box.high[1] - box.low[1];
    side_ = std::max({std::sqrt(east / static_cast<double>(points) * north * points_in_a_pixel),
                      std::max(east, north) / max_pixels_across, 1e-6});
    width_ = static_cast<int>(east / side_) + 1;
    height_ = static_cast<int>(north / side_) + 1;
    pixels_.resize(size_t{1} * width_ * height_);
  }

  void add(const Position& point, int32_t code) {
    if (!box_.holds(point[0], point[1])) return;
    Pixel& pixel = pixels_[static_cast<int>((box_.high[1] - point[1]) / side_) * width_ +
                           static_cast<int>((point[0] - box_.low[0]) / side_)];
    if (!(pixel.height >= point[2])) pixel = {static_cast<float>(point[2]), code};
  }

  /// Gives a pixel that fell between points the middle one of its neighbours.
  void fill_holes() {
    std::vector<Pixel> filled = pixels_;
    std::vector<Pixel> around;
    for (int y = 0; y < height_; ++y) {
      for (int x = 0; x < width_; ++x) {
        if (!at(x, y).empty()) continue;
        around.clear();
        for (int i = 0; i < 9; ++i) {
          if (const Pixel other = at(x + i % 3 - 1, y + i / 3 - 1); !other.empty()) around.push_back(other);
        }
        std::ranges::sort(around, {}, &Pixel::height);
        if (around.size() >= 3) filled[y * width_ + x] = around[around.size() / 2];
      }
    }
    pixels_ = std::move(filled);
  }

  io::Picture shaded() const {
    io::Picture picture(zoom() * width_, zoom() * height_);
    for (int y = 0; y < height_; ++y) {
      for (int x = 0; x < width_; ++x) {
        if (at(x, y).empty()) continue;
        Color color = color_of(at(x, y).code);
        const double light = light_at(x, y);
        // White stands for no points.
        for (int& channel : color) channel = static_cast<int>(std::min(channel * light, 254.0));
        picture.fill(zoom() * x, zoom() * y, zoom(), zoom(), color);
      }
    }
    return picture;
  }

  /// Of that picture, in metres.
  double pixel_size() const { return side_ / zoom(); }

  std::set<int32_t> codes() const {
    std::set<int32_t> shown;
    for (const Pixel& pixel : pixels_) {
      if (!pixel.empty()) shown.insert(std::max(pixel.code, 0));
    }
    return shown;
  }

 private:
  int zoom() const { return std::max(1, min_picture_side / std::max(width_, height_)); }

  Pixel at(int x, int y) const {
    return x < 0 || y < 0 || x >= width_ || y >= height_ ? Pixel() : pixels_[y * width_ + x];
  }

  /// 1 on flat ground, with the sun in the north-west.
  double light_at(int x, int y) const {
    const auto rise = [&](int dx, int dy) {
      const double difference = at(x + dx, y + dy).height - at(x, y).height;
      return std::isfinite(difference) ? difference / side_ : 0;
    };
    const double east = (rise(1, 0) - rise(-1, 0)) / 2;
    const double south = (rise(0, 1) - rise(0, -1)) / 2;
    return 0.6 + 0.4 * (1 + 0.7 * (east + south)) / std::sqrt(1 + east * east + south * south);
  }

  Box box_;
  double side_;
  int width_;
  int height_;
  std::vector<Pixel> pixels_;
};

/// The box round all points but a few strays.
class Frame {
 public:
  void add(const Position& point) {
    all_.include(point[0], point[1]);
    if (points_++ % stride_ != 0) return;
    for (int axis = 0; axis < 2; ++axis) sample_[axis].push_back(point[axis]);
    if (sample_[0].size() < max_samples) return;
    for (std::vector<double>& values : sample_) {
      for (size_t i = 0; i < max_samples / 2; ++i) values[i] = values[2 * i];
      values.resize(max_samples / 2);
    }
    stride_ *= 2;
  }

  int64_t points() const { return points_; }

  Box box() {
    Box box = all_;
    for (int axis = 0; axis < 2; ++axis) {
      std::vector<double>& values = sample_[axis];
      std::ranges::sort(values);
      const double low = values[values.size() / 1000];
      const double high = values[values.size() - 1 - values.size() / 1000];
      if (box.low[axis] < low - (high - low) / 2) box.low[axis] = low;
      if (box.high[axis] > high + (high - low) / 2) box.high[axis] = high;
    }
    return box;
  }

 private:
  static constexpr size_t max_samples = 1 << 17;

  Box all_;
  std::array<std::vector<double>, 2> sample_;
  int64_t points_ = 0;
  int64_t stride_ = 1;
};

/// Visits the points that are drawn, in metres. Noise would hide what lies under it, and may lie far out.
void for_each_point(Context& context, const std::vector<fs::path>& clouds, const ReadOptions& reading,
                    const std::function<void(const Position&, int32_t)>& visit) {
  for (const fs::path& path : clouds) {
    CloudReader reader(context, path, reading);
    const bool las = reader.header().has_las_classes();
    while (const std::optional<Cloud> batch = reader.next()) {
      state_of(context).check_cancelled();
      if (batch->size() == 0) break;
      const Scan scan(batch->points(), &*batch, {});
      const std::vector<int32_t> codes = labels_of(*batch);
      for (int64_t row = 0; row < scan.size(); ++row) {
        const Position point = scan.point(row);
        const bool noise = las && std::ranges::count(noise_codes, codes[row]) > 0;
        if (!noise && std::abs(point[0]) + std::abs(point[1]) + std::abs(point[2]) < 1e12)
          visit(point, codes[row]);
      }
    }
  }
}

/// What the clouds have in common.
struct Reference {
  std::string crs;
  double unit = 1;  ///< In metres.
  bool las_classes = true;
};

Reference reference_of(Context& context, const std::vector<fs::path>& clouds, const ReadOptions& reading) {
  Reference common;
  for (const fs::path& path : clouds) {
    const CloudReader reader(context, path, reading);
    const Cloud& header = reader.header();
    if (&path == clouds.data()) common = {header.crs(), header.units().horizontal};
    if (header.crs() != common.crs) common.crs.clear();
    common.las_classes = common.las_classes && header.has_las_classes();
  }
  return common;
}

std::vector<preview::LegendEntry> legend_of(const std::set<int32_t>& codes,
                                            const std::vector<ClassInfo>& classes, bool las_classes) {
  std::vector<preview::LegendEntry> entries;
  for (const int32_t code : codes) {
    const auto given = std::ranges::find(classes, code, &ClassInfo::code);
    std::string name = given == classes.end() ? "" : given->name;
    if (name.empty() && las_classes) name = code == other_code ? "other" : las_class_name(code);
    entries.push_back({color_of(code), fmt::format("{} {}", code, name)});
  }
  return entries;
}

}  // namespace

std::vector<fs::path> preview_files(const fs::path& picture) {
  return {picture, fs::path(picture).replace_extension(".pgw"), fs::path(picture) += ".aux.xml"};
}

void write_preview(Context& context, const std::vector<fs::path>& clouds, const fs::path& picture,
                   const ReadOptions& reading, const std::vector<ClassInfo>& classes, bool overwrite) try {
  const std::vector<fs::path> paths = preview_files(picture);
  check_outputs(clouds, paths);
  const OutputGuard guard("preview", paths, overwrite);
  OutputFile file(picture);
  OutputFile world(paths[1]);
  OutputFile auxiliary(paths[2]);
  const Reference reference = reference_of(context, clouds, reading);
  Frame frame;
  for_each_point(context, clouds, reading, [&](const Position& point, int32_t) { frame.add(point); });
  if (frame.points() == 0) frame.add({});
  const Box box = frame.box();
  TopView view(box, frame.points());
  for_each_point(context, clouds, reading,
                 [&](const Position& point, int32_t code) { view.add(point, code); });
  view.fill_holes();
  file.write(io::as_png(preview::with_legend(view.shaded(), view.pixel_size(),
                                             legend_of(view.codes(), classes, reference.las_classes))));
  world.write(io::as_bytes(preview::world_file(box.low[0] / reference.unit, box.high[1] / reference.unit,
                                               view.pixel_size() / reference.unit)));
  auxiliary.write(io::as_bytes(preview::auxiliary_file(reference.crs)));
  // The picture is last, so that it never appears without its place.
  for (OutputFile* finished : {&world, &auxiliary, &file}) finished->commit();
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while drawing {}", picture.string());
}

}  // namespace kpconv
