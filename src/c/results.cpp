#include "c/results.hpp"

#include <array>
#include <cstdio>

namespace kpconv::c {
namespace {

// Fixed, so that a lack of memory can be reported.
thread_local std::array<char, 4096> last_error{};

}  // namespace

kpconv_status status_of(const std::exception& error) noexcept {
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
                         dynamic_cast<const std::length_error*>(&error) != nullptr;
  std::snprintf(last_error.data(), last_error.size(), "%s", no_memory ? "out of memory" : error.what());
  if (const auto* own = dynamic_cast<const Error*>(&error)) return static_cast<kpconv_status>(own->code());
  return no_memory ? KPCONV_OUT_OF_MEMORY : KPCONV_INTERNAL;
}

kpconv_strings Storage::strings(const std::vector<std::string>& values) {
  return list<kpconv_strings>(values, [&](const std::string& value) { return text(value); });
}

kpconv_model_info Storage::model_info(const ModelInfo& info) {
  const auto feature = [&](const InputFeature& it) {
    return kpconv_feature{text(it.name), it.scale, it.offset};
  };
  const auto named_code = [&](const ClassInfo& it) { return kpconv_class{it.code, text(it.name)}; };
  return {.task = info.task == Task::segmentation     ? KPCONV_TASK_SEGMENTATION
                  : info.task == Task::classification ? KPCONV_TASK_CLASSIFICATION
                                                      : KPCONV_TASK_FEATURES,
          .levels = info.levels,
          .cell = info.cell,
          .input_radius = info.input_radius,
          .neighbor_limits = list<kpconv_int32s>(info.neighbor_limits),
          .features = list<kpconv_features>(info.features, feature),
          .classes = list<kpconv_classes>(info.classes, named_code),
          .weight_count = info.weight_count,
          .outputs = strings(info.outputs)};
}

kpconv_class_group Storage::group(const ClassGroup& group) {
  return {list<kpconv_int32s>(group.codes), text(group.name)};
}

kpconv_scores Storage::scores(const Scores& scores) {
  const auto of_class = [&](const ClassScore& it) {
    return kpconv_class_score{
        group(it.group), it.truth,     it.predicted, it.correct, list<kpconv_int64s>(it.predicted_as),
        it.iou,          it.precision, it.recall};
  };
  return {list<kpconv_class_scores>(scores.classes, of_class), scores.scored_points, scores.mean_iou};
}

const kpconv_scores* Storage::optional_scores(const std::optional<Scores>& given) {
  return given ? &keep(scores(*given)) : nullptr;
}

}  // namespace kpconv::c

const char* kpconv_version(void) { return kpconv::version(); }

const char* kpconv_last_error(void) { return kpconv::c::last_error.data(); }

void kpconv_free(const void* result) {
  if (result == nullptr) return;
  // The pointer lies in memory that the storage owns, and GCC would read it again after the destructor.
  const kpconv::c::Storage* const storage = static_cast<kpconv::c::Storage* const*>(result)[-1];
  delete storage;
}
