#pragma once

#include <functional>
#include <span>

#include "core/threads.hpp"

namespace kpconv {

/// Runs `main` on this thread while at most `lanes` others run the `tasks`, and then helps with those. All
/// may have parallel loops, so one's serial steps leave no core idle. With one thread, the tasks run first.
/// It returns, or throws the first exception, once all that began have ended.
void beside(const Threads& threads, const std::function<void()>& main,
            std::span<const std::function<void()>> tasks, int lanes = INT32_MAX);

}  // namespace kpconv
