#pragma once

/// The whole C++ API, except for the opt-in <kpconv/eigen.hpp>. These rules hold in every header:
///
/// Errors. A call throws `Error`. Any call may throw `invalid_argument`, for a wrong shape, index or option
/// or for an object that was moved from, and `out_of_memory`. One that takes a context may also throw
/// `device_failure`, and `device_unavailable` in a forked child whose parent opened that GPU. Other codes are
/// named where they apply. A failed small allocation may throw `std::bad_alloc`, and what a callback throws
/// passes through.
///
/// Threads. A call needs its `Context` to itself, and anything that it takes as not `const`. Apart from that,
/// every call is thread-safe.
///
/// Growth. Later versions may add members at the end of a struct, and values to an enum. Nothing in the
/// namespace `detail` is part of the API.

#include <kpconv/array.hpp>
#include <kpconv/cloud.hpp>
#include <kpconv/context.hpp>
#include <kpconv/convolutions.hpp>
#include <kpconv/error.hpp>
#include <kpconv/gradients.hpp>
#include <kpconv/graph.hpp>
#include <kpconv/layers.hpp>
#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>
#include <kpconv/prepared.hpp>
#include <kpconv/scan.hpp>
#include <kpconv/scores.hpp>
#include <kpconv/search.hpp>
#include <kpconv/survey.hpp>
#include <kpconv/training.hpp>
