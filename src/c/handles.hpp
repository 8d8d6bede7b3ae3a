#pragma once

/// The handles that several parts of the C interface take.

#include <atomic>

#include "c/results.hpp"
#include "core/interruption.hpp"
#include "core/openmp.hpp"
#include "core/system.hpp"

namespace kpconv::c {

/// A context with its C callbacks. What is made from it shares it, so handles can be destroyed in any order.
class Session {
 public:
  explicit Session(const kpconv_context_options& options);

  /// Calls back, if there is a callback, between two questions to `should_stop`. Returns whether to go on.
  template <class... Parameters, class... Arguments>
  bool notify(void (*callback)(void*, Parameters...), Arguments... arguments) {
    should_stop();
    if (callback != nullptr) callback(options_.user, arguments...);
    return !should_stop();
  }

  std::atomic<double> poll_seconds{0.05};

 private:
  friend class InUse;

  /// A yes holds for the rest of the call.
  bool should_stop();
  ContextOptions context_options();

  kpconv_context_options options_;
  std::atomic<bool> busy_{false};
  bool stopped_ = false;
  ForkWatch since_made_;
  Context context_;
};

/// One call's use of a session.
class InUse {
 public:
  explicit InUse(const kpconv_context* context);
  explicit InUse(std::shared_ptr<Session> shared);
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse();

  operator Context&() const { return session->context_; }
  Context* operator->() const { return &session->context_; }

  const std::shared_ptr<Session> session;
  Interruptible polling;
  OpenMpScope threads;
};

}  // namespace kpconv::c

struct kpconv_context {
  std::shared_ptr<kpconv::c::Session> session;
};

struct kpconv_cloud {
  kpconv::Cloud cloud;
};

struct kpconv_model {
  kpconv::Model model;
};

namespace kpconv::c {

inline const Cloud& cloud_of(const kpconv_cloud* handle) { return required(handle, "the cloud").cloud; }
inline const Model& model_of(const kpconv_model* handle) { return required(handle, "the model").model; }

}  // namespace kpconv::c
