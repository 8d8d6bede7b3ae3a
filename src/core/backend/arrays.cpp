#include "core/backend/arrays.hpp"

#include "core/fail.hpp"

namespace kpconv {

const char* name_of(ElementType type) {
  return type == ElementType::float32 ? "float32" : type == ElementType::float16 ? "float16" : "bfloat16";
}

void refuse_element_type(ElementType type) {
  fail(ErrorCode::unsupported, "this operator has no kernel for {} on this device", name_of(type));
}

}  // namespace kpconv
