/// libFuzzer's entry points. The variable KPCONV_FUZZ_TARGET names the target.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>

#include "fuzz/targets.hpp"

extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t maximum);

namespace {

using Json = nlohmann::json;

struct Place {
  std::string key;  ///< Of the value, or of the list that it is in.
  Json* value;
};

void gather(const std::string& key, Json& value, std::vector<Place>& places) {
  places.push_back({key, &value});
  if (!value.is_structured()) return;
  for (const auto& item : value.items())
    gather(value.is_object() ? item.key() : key + "[]", item.value(), places);
}

void mutate_bytes(std::string& text, size_t maximum) {
  const size_t size = text.size();
  text.resize(std::max(size + 1, maximum));
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
}

/// Changes one value and keeps the syntax, which changes to bytes seldom do.
void mutate_json(Json& root, std::minstd_rand& random) {
  static const Json extremes = Json::parse(
      R"([0, 1, -1, 2, 3, 16, 4096, 65536, 2147483647, 9223372036854775807, 0.5, 1e-9, 1e9, 1e300, true, false, null, [], {}])");
  std::vector<Place> places;
  gather("", root, places);
  const Place place = places[random() % places.size()];
  Json& value = *place.value;
  const auto way = random() % 4;
  if (way == 0) {
    value = extremes[random() % extremes.size()];
  } else if (way == 1 && value.is_string()) {
    mutate_bytes(value.get_ref<std::string&>(), value.get_ref<std::string&>().size() + 8);
  } else if (way == 1 && value.is_structured() && !value.empty()) {
    const auto item = std::next(value.begin(), static_cast<int>(random() % value.size()));
    if (value.is_array() && random() % 2 == 0) {
      value.push_back(Json(*item));
    } else {
      value.erase(item);
    }
  } else {
    std::erase_if(places, [&](const Place& other) { return other.key != place.key; });
    value = Json(*places[random() % places.size()].value);
  }
}

void mutate_text(std::string& text, size_t maximum, std::minstd_rand& random) {
  const bool as_json = random() % 4 != 0 && text.starts_with('{') && std::ranges::count(text, '[') < 500;
  Json json = as_json ? Json::parse(text, nullptr, false) : Json();
  if (!json.is_object()) return mutate_bytes(text, maximum);
  mutate_json(json, random);
  text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

/// Mostly changes only the text that stands before tensors, and keeps a safetensors header's length true.
extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t maximum, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, maximum);
  std::string_view input(reinterpret_cast<const char*>(data), size);
  std::uint64_t length = size;
  if (size > sizeof length && input[sizeof length] == '{') std::memcpy(&length, data, sizeof length);
  const bool has_length = length < size;
  if (has_length) input.remove_prefix(sizeof length);
  std::string text(input.substr(0, has_length ? length : input.find(kpconv::fuzz::checkpoint_start)));
  if (text.empty()) return LLVMFuzzerMutate(data, size, maximum);
  const std::string rest(input.substr(text.size()));
  mutate_text(text, maximum, random);
  length = text.size();
  if (has_length) text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  return (text + rest).copy(reinterpret_cast<char*>(data), maximum);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  static const char* const name = std::getenv("KPCONV_FUZZ_TARGET");
  static const kpconv::fuzz::Target target = kpconv::fuzz::target_named(name != nullptr ? name : "");
  static kpconv::fuzz::Workbench bench;
  target(bench, {reinterpret_cast<const char*>(data), size});
  return 0;
}
