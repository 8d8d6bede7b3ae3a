#include "c/arguments.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/fail.hpp"

namespace kpconv::c {

void check_argument(bool condition, const char* name, const char* problem) {
  require(condition, "{} {}", name, problem);
}

void check_options_size(size_t size) {
  require(size >= sizeof size && size % sizeof size == 0 && size <= 4096,
          "the size of an option struct is {}; set it to the struct's sizeof", size);
}

void copy_options(const void* given, void* known, size_t known_size) {
  const size_t size = *static_cast<const size_t*>(given);
  check_options_size(size);
  const auto* bytes = static_cast<const char*>(given);
  const size_t shared = std::min(size, known_size);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte != 0; })) {
    fail(ErrorCode::unsupported, "an option is set that version {} of the library does not know", version());
  }
  std::memcpy(known, given, shared);
}

void check_enum(int32_t value, int32_t last, const char* name) {
  require(value >= 0 && value <= last, "there is no {} with the number {}", name, value);
}

const kpconv_matrix& checked_matrix(const kpconv_matrix* matrix, kpconv_type type, const char* name) {
  constexpr std::array names{"KPCONV_FLOAT32", "KPCONV_FLOAT64", "KPCONV_INT32",
                             "KPCONV_INT64",   "KPCONV_FLOAT16", "KPCONV_BFLOAT16"};
  check_enum(required(matrix, name).type, KPCONV_BFLOAT16, "element type");
  check_enum(matrix->memory, KPCONV_DEVICE, "kind of memory");
  require(matrix->type == type, "the type of {} is {}, but must be {}", name, names[matrix->type],
          names[type]);
  const uintptr_t alignment = type == KPCONV_FLOAT64 || type == KPCONV_INT64 ? 8
                              : type >= KPCONV_FLOAT16                       ? 2
                                                                             : 4;
  require(reinterpret_cast<uintptr_t>(matrix->data) % alignment == 0,
          "the pointer of {} is not a multiple of {} bytes", name, alignment);
  return *matrix;
}

FeaturesOut typed_view(const kpconv_matrix* given, const char* name) {
  const kpconv_type type = required(given, name).type;
  if (type != KPCONV_FLOAT16 && type != KPCONV_BFLOAT16) return view(given, name);
  checked_matrix(given, type, name);
  FeaturesOut values(View<float>(nullptr, given->rows, given->cols,
                                 given->stride == 0 ? given->cols : given->stride,
                                 static_cast<Memory>(given->memory)));
  values.data = given->data;
  values.type = type == KPCONV_FLOAT16 ? ElementType::float16 : ElementType::bfloat16;
  return values;
}

std::vector<std::string> strings_of(const kpconv_strings* list, const char* name) {
  return vector_of(list, name, [&](const char* item) { return text(item, name); });
}

std::vector<InputFeature> features_of(const kpconv_features& list) {
  return vector_of(&list, "the features", [](const kpconv_feature& feature) {
    return InputFeature{text(feature.name, "a feature's name"), feature.scale, feature.offset};
  });
}

std::vector<ClassInfo> classes_of(const kpconv_classes& list) {
  return vector_of(&list, "the classes", [](const kpconv_class& entry) {
    return ClassInfo{entry.code, optional_text(entry.name)};
  });
}

std::vector<ClassGroup> groups_of(const kpconv_class_groups* list) {
  return vector_of(list, "the classes", [](const kpconv_class_group& group) {
    check_argument(group.codes.count != 0, "each class", "needs a code");
    return ClassGroup{vector_of(&group.codes, "a class's codes"), optional_text(group.name)};
  });
}

NormOptions norm_options(const kpconv_norm_options* given) {
  const auto options = read_options(given);
  NormOptions norm{optional_view(options.weights, "the weights"), optional_view(options.bias, "the bias")};
  if (options.epsilon != nullptr) norm.epsilon = *options.epsilon;
  return norm;
}

SegmentOptions segment_options(const kpconv_segment_options* given) {
  const auto options = read_options(given);
  SegmentOptions chosen{.tile_size = options.tile_size,
                        .votes = options.votes == 0 ? 1 : options.votes,
                        .probabilities = optional_view(options.probabilities, "the probabilities"),
                        .heights = optional_view(options.heights, "the heights"),
                        .force = options.force != 0,
                        .relabel_all = options.relabel_all != 0};
  const std::vector<double> limits = vector_of(&options.vegetation_heights, "the vegetation heights");
  require(limits.empty() || limits.size() == 2, "there must be two vegetation heights, not {}",
          limits.size());
  std::ranges::copy(limits, chosen.vegetation_heights.begin());
  return chosen;
}

ReadOptions reading_options(const kpconv_read_options* given) {
  const auto options = read_options(given);
  const std::string mark = optional_text(options.decimal_mark);
  require(mark.empty() || mark == "." || mark == ",", "the decimal mark must be '.' or ',', not '{}'", mark);
  ReadOptions reading{.columns = strings_of(&options.columns, "the columns"),
                      .decimal_mark = mark[0],
                      .class_field = optional_text(options.class_field)};
  if (const kpconv_units* units = options.units) {
    reading.units = Units{units->horizontal, units->vertical, units->degrees != 0};
  }
  return reading;
}

}  // namespace kpconv::c
