#include "core/reading.hpp"

#include <new>

#include "core/fail.hpp"

namespace kpconv {

std::string printable(std::string_view message) {
  constexpr size_t longest_end = 1000;
  constexpr std::string_view gap = " ... ";
  if (message.size() > 2 * longest_end + gap.size()) {
    return printable(message.substr(0, longest_end)) + std::string(gap) +
           printable(message.substr(message.size() - longest_end));
  }
  std::string shown;
  for (const unsigned char letter : message) {
    shown += letter < ' ' || letter == 0x7f ? fmt::format("\\x{:02X}", letter)
                                            : std::string(1, static_cast<char>(letter));
  }
  return shown;
}

void fail_reading(const std::filesystem::path& path) {
  try {
    throw;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw Error(error.code(), printable(error.what()));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  fail(ErrorCode::out_of_memory, "out of memory while reading {}", path.string());
}

}  // namespace kpconv
