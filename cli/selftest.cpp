#include <kpconv/context.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>

#include "commands.hpp"
#include "device.hpp"
#include "messages.hpp"

namespace kpconv::cli {
namespace {

SelfTestResult check_bundled_model() {
  try {
    return {"bundled model", true, fmt::format("loads, with {} weights", Model::load().info().weight_count)};
  } catch (const Error& error) {
    return {"bundled model", false, error.what()};
  }
}

}  // namespace

int run_selftest(const DeviceArguments& device) {
  Context context = open_and_announce(device);
  std::vector<SelfTestResult> checks = selftest(context);
  std::string ids = context.device().id;
  for (const DeviceInfo& other : context.labelling_devices()) {
    if (other.id == context.device().id) continue;
    ids += "," + other.id;
    Context partner = open_context({.name = other.id});
    for (SelfTestResult& check : selftest(partner)) {
      check.name += " on " + other.id;
      checks.push_back(std::move(check));
    }
  }
  checks.push_back(check_bundled_model());
  size_t passed = 0;
  for (const SelfTestResult& check : checks) {
    result("{:<6} {:<34} {}", check.passed ? "ok" : "FAILED", check.name, check.detail);
    if (check.passed) ++passed;
  }
  result("{} of {} checks passed on {}", passed, checks.size(), ids);
  return passed == checks.size() ? exit_success : exit_failed_job;
}

}  // namespace kpconv::cli
