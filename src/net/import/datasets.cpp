#include "net/import/datasets.hpp"

#include <array>

#include "core/fail.hpp"
#include "net/graph/network.hpp"

namespace kpconv {
namespace {

struct Spread {
  double mean = 0;
  double deviation = 1;
};

void standardize(InputFeature& feature, Spread spread) {
  feature.scale = 1 / spread.deviation;
  feature.offset = -spread.mean / spread.deviation;
}

}  // namespace

std::vector<InputFeature> dataset_features(const std::string& dataset, int count) {
  if (count == 1) return {{"1"}};
  const bool with_height = dataset == "S3DIS" || dataset == "SensatUrban";
  if (with_height || dataset == "NPM3D" || dataset == "Toronto3D") {
    if (count == 4) return {{"1"}, {"red"}, {"green"}, {"blue"}};
    if (count == 5 && with_height) return {{"1"}, {"red"}, {"green"}, {"blue"}, {"z"}};
  } else if (dataset == "SemanticKitti") {
    if (count == 2) return {{"1"}, {"z"}};
    if (count == 3) return {{"1"}, {"z"}, {"intensity"}};
    if (count == 5) return {{"1"}, {"x"}, {"y"}, {"z"}, {"intensity"}};
  } else if (dataset == "ModelNet40" && count == 4) {
    return {{"1"}, {"nx"}, {"ny"}, {"nz"}};
  }
  return {};
}

std::vector<InputFeature> kpnext_features(const std::string& dataset, int count, bool chromatic_norm,
                                          bool height_norm) {
  using Colors = std::array<Spread, 3>;
  static constexpr Colors s3dis = {
      {{0.5136457, 0.18308958}, {0.49523646, 0.18415008}, {0.44921124, 0.19252081}}};
  static constexpr Colors scannet = {
      {{0.46259782, 0.693565}, {0.46253258, 0.6852543}, {0.46253258, 0.68061745}}};
  static constexpr Spread height = {1.39467324, 1.014554043};

  if (dataset == "ScanObjectNN" && count == 2) return {{"1"}, {"z"}};
  if (dataset == "ScanObjectNN" && count == 4) return {{"1"}, {"x"}, {"y"}, {"z"}};
  // S3DIR is S3DIS cut into rooms.
  const bool rooms = dataset == "S3DIS" || dataset == "S3DIR";
  std::vector<InputFeature> features =
      dataset_features(rooms || dataset == "ScanNetV2" ? "S3DIS" : "", count);
  if (chromatic_norm && features.size() >= 4) {
    for (size_t color = 0; color < 3; ++color)
      standardize(features[1 + color], (rooms ? s3dis : scannet).at(color));
  }
  if (height_norm && features.size() == 5) standardize(features[4], height);
  return features;
}

std::vector<InputFeature> features_or_placeholders(std::vector<InputFeature> known, int count,
                                                   const std::filesystem::path& path,
                                                   const ModelOptions& options) {
  if (!known.empty()) return known;
  require(std::ssize(options.features) == count,
          "{} reads {} input features, and its dataset does not tell which; name all {}, as with 'kpconv "
          "import --features'",
          path.string(), count, count);
  return std::vector<InputFeature>(count, {"1"});
}

std::vector<ClassInfo> dataset_classes(const std::string& dataset, int64_t count) {
  static constexpr std::array s3dis = {"ceiling", "floor", "wall",     "beam", "column", "window", "door",
                                       "chair",   "table", "bookcase", "sofa", "board",  "clutter"};
  if (count > most_channels)
    fail(ErrorCode::invalid_file, "the head has {} logits; at most {} are possible", count, most_channels);
  // Forks reuse the name S3DIS for data of their own, which another number of classes gives away.
  const bool named = dataset == "S3DIS" && count == std::ssize(s3dis);
  // The ids in its label files, which its loader maps to 1 to 19.
  static constexpr std::array kitti = {10, 11, 15, 18, 20, 30, 31, 32, 40, 44,
                                       48, 49, 50, 51, 70, 71, 72, 80, 81};
  const bool has_ids = dataset == "SemanticKitti" && count == std::ssize(kitti);
  // These keep code 0 for unlabelled points, which has no logit.
  const int first = dataset == "NPM3D" || dataset == "Toronto3D" || dataset == "SemanticKitti" ? 1 : 0;
  std::vector<ClassInfo> classes;
  classes.reserve(count);
  for (int i = 0; i < count; ++i)
    classes.push_back({has_ids ? kitti.at(i) : first + i, named ? s3dis.at(i) : ""});
  return classes;
}

}  // namespace kpconv
