#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

#include <cstdlib>
#include <iostream>

namespace kpconv::test {

void skip_even_in_ci(const std::string& reason) {
  std::cout << "skipped: " << reason << '\n' << std::flush;
  std::_Exit(77);
}

void skip(const std::string& reason) {
  if (std::getenv("CI") != nullptr) FAIL("required in CI: " << reason);
  skip_even_in_ci(reason);
}

bool is_tested(const std::string& device) {
  const char* names = std::getenv("KPCONV_TEST_DEVICES");
  return names == nullptr || std::string(names).find(device.substr(0, device.find(':'))) != std::string::npos;
}

void skip_without_opencl(const std::string& reason) {
  if (is_tested("opencl")) skip(reason);
  skip_even_in_ci(reason);
}

}  // namespace kpconv::test

// Catch2 2 returns the number of failures, which could be mistaken for the status of a skip.
int main(int argc, char** argv) { return Catch::Session().run(argc, argv) == 0 ? 0 : 1; }
