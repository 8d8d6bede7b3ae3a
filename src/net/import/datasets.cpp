#include "net/import/datasets.hpp"

#include <array>

namespace kpconv {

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

std::vector<ClassInfo> dataset_classes(const std::string& dataset, int count) {
  static constexpr std::array s3dis = {"ceiling", "floor", "wall",     "beam", "column", "window", "door",
                                       "chair",   "table", "bookcase", "sofa", "board",  "clutter"};
  // Forks reuse the name S3DIS for data of their own, which another number of classes gives away.
  const bool named = dataset == "S3DIS" && count == std::ssize(s3dis);
  // These keep code 0 for unlabelled points, which has no logit.
  const int first = dataset == "NPM3D" || dataset == "Toronto3D" || dataset == "SemanticKitti" ? 1 : 0;
  std::vector<ClassInfo> classes;
  classes.reserve(count);
  for (int i = 0; i < count; ++i) classes.push_back({first + i, named ? s3dis.at(i) : ""});
  return classes;
}

}  // namespace kpconv
