/// A model that was read can be saved, read again and run.

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include <kpconv/model.hpp>

#include "core/reading.hpp"
#include "fuzz/targets.hpp"
#include "net/file/safetensors.hpp"
#include "net/import/checkpoint.hpp"
#include "train/training_checkpoint.hpp"

namespace kpconv::fuzz {
namespace {

namespace fs = std::filesystem;

/// More would only slow the search.
constexpr int64_t max_tensor_values = 4096;

/// For the readers behind `Model::load`, which leave their messages to it.
template <class Read>
auto attempt_reading(const fs::path& path, const Read& read) {
  return attempt([&] { return while_reading(path, read); });
}

void check_pass(Workbench& bench, const Model& model) {
  constexpr int64_t count = 9;
  const int64_t channels = std::ssize(model.info().features);
  std::vector<float> points(count * 3);
  for (size_t i = 0; i < points.size(); ++i)
    points[i] = static_cast<float>(model.info().cell * (i * i % 11) / 2);
  const std::vector<float> features(count * channels, 1);
  const auto outputs = attempt([&] {
    return model.compute(bench.context, {points.data(), count, 3}, {features.data(), count, channels},
                         {count - 2, 2});
  });
  expect(!outputs || !outputs->empty(), "a model gives something");
}

bool check_model(Workbench& bench, const fs::path& path, const ModelOptions& options = {}) {
  const std::optional<Model> model = attempt([&] { return Model::load(path, options); });
  if (!model) return false;
  try {
    model->save(bench / "first");
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("not UTF-8") == std::string_view::npos) throw;
    return true;
  }
  Model::load(bench / "first").save(bench / "second");
  expect(bench.get("first") == bench.get("second"), "a saved model comes back the same");
  check_pass(bench, *model);
  return true;
}

/// "#2x3" gives a tensor of that shape. Whatever follows the numbers only tells names apart.
std::optional<Tensor> tensor_named(std::string_view name) {
  Tensor tensor;
  for (const char *next = name.data(), *end = next + name.size();
       next != end && (*next == '#' || *next == 'x');)
    next = std::from_chars(next + 1, end, tensor.shape.emplace_back()).ptr;
  const int64_t count = element_count(tensor.shape);
  if (count < 0 || count > max_tensor_values) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) tensor.values.push_back(static_cast<float>(i % 5) / 8);
  return tensor;
}

}  // namespace

bool pickle(Workbench& bench, std::string_view input) {
  const fs::path path = bench.put("pickle/saved.tar", input);
  const std::optional<Tensors> tensors = attempt_reading(path, [&] { return read_checkpoint(path); });
  if (!tensors) return false;
  for (const auto& [name, tensor] : *tensors)
    expect(element_count(tensor.shape) == std::ssize(tensor.values), "a tensor has the values of its shape");
  // The backbones' importers have nothing but the tensors to go by.
  check_model(bench, path, {.cell = 0.1, .groups = 1});
  if (tensors->contains("bottle.weight")) check_model(bench, path, {.cell = 0.1});
  return true;
}

bool safetensors(Workbench& bench, std::string_view input) {
  const fs::path path = bench.put("in.safetensors", input);
  const std::optional<Tensors> tensors = attempt_reading(path, [&] {
    const SafetensorsFile file(path);
    Tensors all;
    for (const std::string& name : file.names()) all[name] = file.floats(name);
    return all;
  });
  if (!tensors) return false;
  write_safetensors(bench / "first", *tensors, SafetensorsFile(path).metadata());
  const SafetensorsFile copy(bench / "first");
  expect(copy.names().size() == tensors->size() && copy.metadata() == SafetensorsFile(path).metadata(),
         "a copy keeps the tensors and the metadata");
  if (!check_model(bench, path)) return true;
  if (const auto state = attempt([&] { return read_training_checkpoint(path, {{"seed", "1"}}); })) {
    write_training_checkpoint(*state, bench / "first");
    write_training_checkpoint(read_training_checkpoint(bench / "first", state->job), bench / "second");
    expect(bench.get("first") == bench.get("second"), "a saved checkpoint comes back the same");
  }
  return true;
}

bool graph(Workbench& bench, std::string_view input) {
  Tensors tensors;
  for (size_t at = input.find("\"#"); at != std::string_view::npos; at = input.find("\"#", at + 1)) {
    const std::string_view name = input.substr(at + 1, input.find('"', at + 1) - at - 1);
    if (std::optional<Tensor> tensor = tensor_named(name)) tensors[std::string(name)] = std::move(*tensor);
  }
  try {
    write_safetensors(bench / "graph", tensors,
                      {{"kpconv.version", "1"}, {"kpconv.model", std::string(input)}});
  } catch (const nlohmann::json::type_error&) {
    return false;  // Only UTF-8 gets as far as the graph's parser.
  }
  return check_model(bench, bench / "graph");
}

bool parameters(Workbench& bench, std::string_view input) {
  const std::string_view settings = input.substr(0, input.find(checkpoint_start));
  const std::string kind = settings.starts_with('{')        ? "json"
                           : settings.starts_with("model:") ? "yml"
                           : settings.starts_with("model=") ? "py"
                                                            : "txt";
  bench.put(kind + (kind == "py" ? "/config." : "/parameters.") + kind, settings);
  bench.put(kind + "/checkpoints/current_chkp.tar", input.substr(settings.size()));
  return check_model(bench, bench / kind);
}

}  // namespace kpconv::fuzz
