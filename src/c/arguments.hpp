#pragma once

/// Checks a C caller's arguments and turns them into C++ ones. Shapes are left to the C++ calls.

#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include <kpconv/kpconv.h>
#include <kpconv/kpconv.hpp>

#include "core/backend/arrays.hpp"

namespace kpconv::c {

void check_argument(bool condition, const char* name, const char* problem);

template <class T>
T& required(T* pointer, const char* name) {
  check_argument(pointer != nullptr, name, "must not be null");
  return *pointer;
}

inline std::string text(const char* given, const char* name) { return &required(given, name); }
inline std::string optional_text(const char* given) { return given == nullptr ? "" : given; }

/// Refuses a size that no version of an option struct can have.
void check_options_size(size_t size);
void copy_options(const void* given, void* known, size_t known_size);

/// The members that the caller's version of the struct lacks keep their defaults.
template <class Options>
Options read_options(const Options* given, Options defaults = {}) {
  if (given != nullptr) copy_options(given, &defaults, sizeof defaults);
  return defaults;
}

void check_enum(int32_t value, int32_t last, const char* name);

/// For the C++ enumerations whose numbers are those of C.
template <class Enum>
Enum enum_of(int32_t value, Enum last, const char* name) {
  check_enum(value, static_cast<int32_t>(last), name);
  return static_cast<Enum>(value);
}

inline Influence influence_of(kpconv_influence value) {
  return enum_of(value, Influence::constant, "influence");
}
inline Aggregation aggregation_of(kpconv_aggregation value) {
  return enum_of(value, Aggregation::closest, "aggregation");
}
inline Padding padding_of(kpconv_padding value) { return enum_of(value, Padding::ignored, "padding"); }

template <class T>
constexpr kpconv_type type_code = std::is_same_v<const T, const float>     ? KPCONV_FLOAT32
                                  : std::is_same_v<const T, const double>  ? KPCONV_FLOAT64
                                  : std::is_same_v<const T, const int32_t> ? KPCONV_INT32
                                                                           : KPCONV_INT64;

const kpconv_matrix& checked_matrix(const kpconv_matrix* matrix, kpconv_type type, const char* name);

template <class T = float>
View<T> view(const kpconv_matrix* given, const char* name) {
  const kpconv_matrix& matrix = checked_matrix(given, type_code<T>, name);
  return {static_cast<T*>(matrix.data), matrix.rows, matrix.cols,
          matrix.stride == 0 ? matrix.cols : matrix.stride, static_cast<Memory>(matrix.memory)};
}

/// Float32 or a 16-bit type.
FeaturesOut typed_view(const kpconv_matrix* given, const char* name);

template <class T = float>
View<T> optional_view(const kpconv_matrix* given, const char* name) {
  return given == nullptr ? View<T>() : view<T>(given, name);
}

template <class List, class Convert>
auto vector_of(const List* list, const char* name, const Convert& convert) {
  std::vector<decltype(convert(*list->items))> values;
  if (list == nullptr) return values;
  check_argument(list->count >= 0, name, "have a negative count");
  check_argument(list->count == 0 || list->items != nullptr, name, "have a count but no items");
  values.reserve(list->count);
  for (int64_t index = 0; index < list->count; ++index) values.push_back(convert(list->items[index]));
  return values;
}

template <class List>
auto vector_of(const List* list, const char* name) {
  return vector_of(list, name, [](auto value) { return value; });
}

/// Pairs each code with the value at its place.
template <class Values>
auto map_of(const kpconv_int32s& codes, const Values& values, const char* names) {
  check_argument(codes.count == values.count, names, "must be equally long");
  const std::vector<int32_t> keys = vector_of(&codes, names);
  const auto mapped = vector_of(&values, names);
  std::map<int32_t, typename decltype(mapped)::value_type> pairs;
  for (size_t index = 0; index < keys.size(); ++index) pairs[keys[index]] = mapped[index];
  return pairs;
}

std::vector<std::string> strings_of(const kpconv_strings* list, const char* name);
std::vector<InputFeature> features_of(const kpconv_features& list);
std::vector<ClassInfo> classes_of(const kpconv_classes& list);
std::vector<ClassGroup> groups_of(const kpconv_class_groups* list);
NormOptions norm_options(const kpconv_norm_options* given);
SegmentOptions segment_options(const kpconv_segment_options* given);
ReadOptions reading_options(const kpconv_read_options* given);

}  // namespace kpconv::c
