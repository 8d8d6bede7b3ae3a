#include "io/pcd/pcd.hpp"

#include "io/strings.hpp"

namespace kpconv::io {

bool PcdProperty::is_packed_color() const {
  return count == 1 && size() == 4 && (same_name(name, "rgb") || same_name(name, "rgba"));
}

int64_t PcdOrigin::row_size() const {
  int64_t size = 0;
  for (const PcdProperty& property : properties) size += property.size();
  return size;
}

std::vector<Field> PcdOrigin::fields() const {
  std::vector<Field> all;
  int64_t position = 0;
  for (const PcdProperty& property : properties) {
    if (property.is_packed_color()) {
      all.insert(all.end(), {{"red", Scalar::uint8, position + 2},
                             {"green", Scalar::uint8, position + 1},
                             {"blue", Scalar::uint8, position}});
      if (same_name(property.name, "rgba")) all.push_back({"alpha", Scalar::uint8, position + 3});
    } else if (!property.is_padding()) {
      for (int64_t i = 0; i < property.count; ++i) {
        all.push_back({property.count == 1 ? property.name : fmt::format("{}_{}", property.name, i),
                       property.type, position + i * size_of(property.type)});
      }
    }
    position += property.size();
  }
  return all;
}

std::vector<std::string> PcdOrigin::extras() const {
  std::vector<std::string> names;
  if (height > 1) names.push_back(fmt::format("the arrangement in {} rows", height));
  std::string_view pose = viewpoint;
  const auto is_next = [&](double value) { return parse_number(take_word(pose)) == value; };
  constexpr std::array at_rest{0, 0, 0, 1, 0, 0, 0};
  if (!std::all_of(at_rest.begin(), at_rest.end(), is_next)) names.emplace_back("the viewpoint");
  return names;
}

std::unique_ptr<Origin> PcdOrigin::for_new_points(const ContextState&, CloudData&) const {
  auto rest = std::make_unique<PcdOrigin>();
  rest->comments = comments;
  rest->viewpoint = viewpoint;
  return rest;
}

}  // namespace kpconv::io
