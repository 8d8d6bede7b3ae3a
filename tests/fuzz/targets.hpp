#pragma once

/// What libFuzzer and the replay test both call: one function for each parser, which takes any bytes.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <kpconv/context.hpp>
#include <kpconv/error.hpp>

namespace kpconv::fuzz {

/// Throws `std::logic_error`.
void expect(bool condition, const std::string& promise);

/// A context on one thread, and a folder.
class Workbench {
 public:
  Workbench();
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench();

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }
  std::filesystem::path put(const std::string& name, std::string_view content) const;
  std::string get(const std::string& name) const;

  Context context;

 private:
  std::filesystem::path folder_;
};

/// Checks that a message is fit for a terminal.
void check_message(const std::string& message);

/// The result of an action, or nothing if it throws `Error`. Any other exception is a finding.
template <class Action>
auto attempt(const Action& action) -> std::optional<decltype(action())> {
  try {
    return action();
  } catch (const Error& error) {
    check_message(error.what());
    return std::nullopt;
  }
}

/// Returns whether the parser accepted the input. A broken promise comes out as an exception.
using Target = bool (*)(Workbench& bench, std::string_view input);

/// Throws for a name that is none of those below.
Target target_named(std::string_view name);

bool las(Workbench& bench, std::string_view input);
bool ply(Workbench& bench, std::string_view input);
bool pcd(Workbench& bench, std::string_view input);
/// Also reads the input as KITTI, if its size allows.
bool text(Workbench& bench, std::string_view input);

/// A PyTorch checkpoint, zipped or not.
bool pickle(Workbench& bench, std::string_view input);
/// The container, and the model or training checkpoint in it.
bool safetensors(Workbench& bench, std::string_view input);
/// A model's JSON. A name such as "#15x1x8" in it stands for a tensor of that shape.
bool graph(Workbench& bench, std::string_view input);
/// A `parameters.txt` or `parameters.json`, followed by a checkpoint from `checkpoint_start` on.
bool parameters(Workbench& bench, std::string_view input);

constexpr std::string_view checkpoint_start = "\x80\x02\x8a\x0a";

}  // namespace kpconv::fuzz
