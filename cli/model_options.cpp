#include "model_options.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "lists.hpp"

namespace kpconv::cli {

std::vector<ClassGroup> parse_classes(const std::string& text) {
  constexpr const char* option = "--classes";
  std::vector<ClassGroup> classes;
  std::set<std::int32_t> seen;
  for (const std::string& item : split_list(text, ',', option)) {
    const std::vector<std::string> parts = split_list(item, '=', option);
    if (parts.size() > 2) throw WrongCall(fmt::format("{}: '{}' is not CODE or CODE=NAME", option, item));
    ClassGroup& group = classes.emplace_back(ClassGroup{{}, parts.size() > 1 ? parts[1] : ""});
    for (const std::string& code : split_list(parts[0], '+', option)) {
      group.codes.push_back(parse_number<std::int32_t>(code, option));
      if (!seen.insert(group.codes.back()).second)
        throw WrongCall(fmt::format("{}: {} appears twice", option, code));
    }
  }
  return classes;
}

/// Codes are taken for those of LAS if all are standard there, ground is among them, and they do not just
/// count the logits.
void name_las_classes(std::vector<ClassGroup>& classes) {
  const auto has = [&](int code) {
    return std::any_of(classes.begin(), classes.end(),
                       [&](const ClassGroup& c) { return c.codes[0] == code; });
  };
  const auto count = static_cast<int>(classes.size());
  bool only_counts = true;
  for (const ClassGroup& group : classes) {
    if (group.codes[0] == 0 || las_class_name(group.codes[0]).empty()) return;
    only_counts = only_counts && group.codes[0] <= count;
  }
  if (only_counts || !has(2)) return;
  for (ClassGroup& group : classes) {
    const int code = group.codes[0];
    if (group.name.empty())
      group.name = code == 5 && !has(3) && !has(4) ? "vegetation" : las_class_name(code);
  }
}

std::map<std::int32_t, std::int32_t> parse_recoding(const std::string& text, const char* word) {
  constexpr const char* option = "--map";
  std::map<std::int32_t, std::int32_t> recode;
  for (const std::string& item : split_list(text, ',', option)) {
    const std::vector<std::string> sides = split_list(item, '=', option);
    if (sides.size() != 2)
      throw WrongCall(fmt::format("{}: '{}' is not CODE=CODE or CODE={}", option, item, word));
    for (const std::string& code : split_list(sides[0], '+', option)) {
      recode[parse_number<std::int32_t>(code, option)] =
          sides[1] == word ? -1 : parse_number<std::int32_t>(sides[1], option);
    }
  }
  return recode;
}

std::vector<InputFeature> parse_features(const std::string& text) {
  constexpr const char* option = "--features";
  const std::map<std::string, std::vector<std::string>> short_names = {
      {"r", {"red"}},
      {"g", {"green"}},
      {"b", {"blue"}},
      {"colour", {"red", "green", "blue"}},
      {"color", {"red", "green", "blue"}},
      {"returns", {"return_number", "number_of_returns"}}};
  std::vector<InputFeature> features;
  for (const std::string& item : split_list(text, ',', option)) {
    const std::vector<std::string> parts = split_list(item, ':', option);
    if (parts.size() > 3)
      throw WrongCall(fmt::format("{}: '{}' is not FIELD[:SCALE[:OFFSET]]", option, item));
    for (const std::string& name :
         short_names.contains(parts[0]) ? short_names.at(parts[0]) : std::vector{parts[0]}) {
      InputFeature& feature = features.emplace_back(InputFeature{name});
      if (parts.size() > 1) feature.scale = parse_number<double>(parts[1], option);
      if (parts.size() > 2) feature.offset = parse_number<double>(parts[2], option);
    }
  }
  return features;
}

std::vector<std::filesystem::path> model_files(const std::filesystem::path& model) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool folder = fs::is_directory(model, error);
  std::vector<fs::path> files = {model};
  const std::set<fs::path> kinds{".yml", ".yaml", ".py", ".tar", ".pth"};
  const auto add = [&](const fs::path& place) {
    for (const fs::directory_entry& entry : fs::directory_iterator(place, error)) {
      const fs::path& file = entry.path();
      const bool is_text = file.extension() == ".txt" || file.extension() == ".json";
      if (is_text ? file.stem() == "parameters" : kinds.contains(file.extension())) files.push_back(file);
    }
  };
  for (const char* place :
       folder ? std::vector{".", "checkpoints", "checkpoint", "model"} : std::vector{".", ".."})
    add((folder ? model : model.parent_path()) / place);
  return files;
}

}  // namespace kpconv::cli
