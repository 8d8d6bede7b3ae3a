#include "operators/devices.hpp"

#include <hwy/targets.h>
#include <oneapi/tbb/global_control.h>

#include <cstdlib>
#include <vector>

#include "core/context_state.hpp"
#include "emulation/emulated_runtime.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

/// A context keeps the kernels that were best when it was made.
Context cpu_with(int64_t instruction_set, ContextOptions options = {}) {
  options.device = "cpu";
  hwy::SetSupportedTargetsForTest(instruction_set);
  Context context(options);
  hwy::SetSupportedTargetsForTest(0);
  return context;
}

std::vector<Context> open_all() {
  std::vector<Context> contexts;
  for (const DeviceInfo& device : devices()) {
    if (!device.usable || !is_tested(device.id)) continue;
    if (device.id != "cpu") {
      contexts.emplace_back(device.id);
      continue;
    }
    for (const int64_t instruction_set : hwy::SupportedAndGeneratedTargets()) {
      contexts.push_back(cpu_with(instruction_set));
      REQUIRE(contexts.back().device().name == std::string("CPU with ") + hwy::TargetName(instruction_set));
    }
  }
  if (std::getenv("KPCONV_TEST_DEVICES") != nullptr && is_tested("emulated")) {
    static auto* const card = new emulation::EmulatedGpu();
    REQUIRE(state_of(card->context).backend().has_typed_kernels(ElementType::float32));
    contexts.push_back(std::move(card->context));
  }
  if (contexts.empty()) skip("none of the devices in KPCONV_TEST_DEVICES is usable");
  return contexts;
}

void run_on(bool every_instruction_set, const std::function<void(Context&)>& check) {
  // Never destroyed: a driver may be gone by the time that statics are.
  static auto* const contexts = new std::vector<Context>(open_all());
  std::string previous;
  for (Context& context : *contexts) {
    if (!every_instruction_set && context.device().id == previous) continue;
    previous = context.device().id;
    INFO("on " << context.device().id << ", " << context.device().name);
    check(context);
  }
}

}  // namespace

void on_every_device(const std::function<void(Context&)>& check) { run_on(true, check); }
void on_every_backend(const std::function<void(Context&)>& check) { run_on(false, check); }

void on_every_instruction_set(const ContextOptions& options, const std::function<void(Context&)>& check) {
  for (const int64_t instruction_set : hwy::SupportedAndGeneratedTargets()) {
    Context context = cpu_with(instruction_set, options);
    INFO("on " << context.device().name);
    check(context);
  }
}

void on_several_thread_counts(const std::function<void(Context&)>& check) {
  const tbb::global_control allowance(tbb::global_control::max_allowed_parallelism, 16);
  for (const int threads : {1, 2, 3, 16}) {
    Context context(ContextOptions{.device = "cpu", .threads = threads});
    REQUIRE(context.threads() == threads);
    INFO("on " << threads << " threads");
    check(context);
  }
}

}  // namespace kpconv::test
