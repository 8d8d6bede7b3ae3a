#include "core/backend/arrays.hpp"

#include "core/fail.hpp"

namespace kpconv {

void refuse_element_type(ElementType type) {
  fail(ErrorCode::unsupported, "this operator has no kernel for {} on this device",
       type == ElementType::float16 ? "float16" : "bfloat16");
}

}  // namespace kpconv
