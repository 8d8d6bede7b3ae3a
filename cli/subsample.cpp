#include <kpconv/cloud.hpp>
#include <kpconv/outputs.hpp>

#include "commands.hpp"
#include "device.hpp"
#include "lists.hpp"
#include "messages.hpp"
#include "reading.hpp"
#include "system.hpp"

namespace kpconv::cli {

int run_subsample(const SubsampleArguments& arguments) {
  const auto cell = parse_number<double>(arguments.cell, "--cell");
  if (cell <= 0) throw WrongCall(fmt::format("--cell must be positive, and it is {}", cell));
  check_outputs({arguments.input}, {arguments.output});
  const OutputGuard guard("subsample", {arguments.output}, arguments.overwrite);

  Context context = open_cpu();
  const Cloud cloud = Cloud::read(context, arguments.input, read_options(arguments.reading));
  without_interruption([&] { cloud.check_writable(arguments.output); });
  const Cloud sparse = cloud.subsample(context, cell);
  without_interruption([&] { sparse.write(context, arguments.output); });
  result("Wrote {}: {} points from {}", arguments.output, sparse.size(), cloud.size());
  return exit_success;
}

}  // namespace kpconv::cli
