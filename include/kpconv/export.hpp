#pragma once

/// Marks what the shared library exports.
#define KPCONV_API __attribute__((visibility("default")))
