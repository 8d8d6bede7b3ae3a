#include <kpconv/context.hpp>

#include "commands.hpp"
#include "device.hpp"
#include "messages.hpp"

namespace kpconv::cli {

int run_devices() {
  for (const DeviceInfo& device : devices()) {
    result("{:<9} {}{}", device.id, device.usable ? "usable" : "not usable",
           device.name.empty() ? "" : ": " + device.name);
    if (!device.problem.empty()) result("          Why: {}", device.problem);
    if (!device.advice.empty()) result("          What to do: {}", device.advice);
  }
  const Context automatic = open_context({});
  result("\nauto picks {}: {}", automatic.device().id, automatic.device_reason());
  return exit_success;
}

}  // namespace kpconv::cli
