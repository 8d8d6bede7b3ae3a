#pragma once

/// A model in words.

#include <string>

#include <kpconv/model.hpp>

namespace kpconv::cli {

/// "2 ground"
std::string class_text(const ClassInfo& entry);

/// As `--neighbor-limits` takes them.
std::string limits_text(const ModelInfo& info);

const char* task_text(Task task);

void print_model(const ModelInfo& info);

}  // namespace kpconv::cli
