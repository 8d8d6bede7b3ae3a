/// Controls: what this machine gives from more threads when they share nothing. Its cores may not be its own.

#include "core/context_state.hpp"
#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

constexpr int64_t pieces = 1024;

/// Several times any last cache.
constexpr int64_t streamed_floats = 64 << 20;

Work arithmetic(Context& context) {
  return {[&threads = state_of(context).threads] {
    threads.parallel_for(pieces, 1, [](Chunk /*piece*/) { multiply_and_add(5000); });
  }};
}

Work streaming(Context& context) {
  static const Array<float> values = ones(streamed_floats);
  return {[&threads = state_of(context).threads] {
    threads.parallel_for(streamed_floats, streamed_floats / pieces,
                         [](Chunk piece) { read_through(&values(piece.begin), piece.end - piece.begin); });
  }};
}

void add_timings(Suite& suite, const Workload& w) {
  add_with_one_thread(suite, w.name + "/arithmetic", arithmetic);
  add_with_one_thread(suite, w.name + "/streaming", streaming);
}

const Registered topic({"machine", add_timings});

}  // namespace
}  // namespace kpconv::bench
