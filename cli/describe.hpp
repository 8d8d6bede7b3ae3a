#pragma once

/// Models and scores in words.

#include <string>

#include <kpconv/model.hpp>
#include <kpconv/scores.hpp>

namespace kpconv::cli {

/// "2 ground"
std::string class_text(const ClassInfo& entry);

/// "5+3+4 vegetation"
std::string class_text(const ClassGroup& group);

const char* task_text(Task task);

/// "1:05:09", or "5:09"
std::string duration_text(double seconds);

void print_model(const ModelInfo& info);

/// A row for each class, then the confusion matrix.
void print_scores(const Scores& scores);

}  // namespace kpconv::cli
