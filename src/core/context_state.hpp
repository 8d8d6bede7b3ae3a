#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <kpconv/context.hpp>

#include "core/access.hpp"
#include "core/backend/backend.hpp"
#include "core/prepared.hpp"
#include "core/system.hpp"
#include "core/threads.hpp"

namespace kpconv {

/// Throws if the context was moved from.
inline detail::ContextState& state_of(const Context& context) { return detail::Access::state(context); }

}  // namespace kpconv

namespace kpconv::detail {

struct ContextState {
  explicit ContextState(ContextOptions chosen) : options(std::move(chosen)), threads(options.threads) {}

  /// Throws in a forked child whose parent opened a GPU back end.
  Backend& backend() const;

  void warn(const std::string& message) const {
    if (options.on_warning) options.on_warning(message);
  }

  /// Passes progress on to the callback, and throws `cancelled` if that asks to stop.
  void report_progress(int64_t done, int64_t total) const;

  /// The same for work whose total is not known yet.
  void check_cancelled() const { report_progress(0, 0); }

  /// Callbacks belong on the caller's thread, so what a partner has to say waits until this is called.
  void pass_on_partners_warnings();

  /// This context, or the last one that took over from it.
  ContextState& in_charge() { return successor ? state_of(*successor).in_charge() : *this; }

  /// What a higher layer has prepared on this device for an object, kept while both live.
  struct Prepared {
    std::weak_ptr<const void> owner;
    std::shared_ptr<void> value;
  };

  ContextOptions options;
  Threads threads;
  DeviceInfo device;
  std::string device_reason;
  std::unique_ptr<Backend> opened_backend;
  std::vector<Prepared> prepared;
  PreparedArrays<PreparedTable> tables;
  PreparedArrays<PreparedWeights> weights;
  /// Room for a call's batches, kept so that a warm call allocates none.
  std::vector<int64_t> cloud_starts[2];
  ForkWatch since_opened;

  std::mutex warnings_mutex;
  std::vector<std::string> partners_warnings;
  std::vector<Context> partners;  ///< The other devices that share a job's tiles.

  std::function<Context()> open_successor;  ///< Where "auto" chose a GPU: opens what it would choose next.
  std::optional<Context> successor;         ///< Labels tiles since this device failed.
};

}  // namespace kpconv::detail
