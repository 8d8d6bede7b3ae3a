#include "c/handles.hpp"
#include "ops/arguments.hpp"

using namespace kpconv;
using namespace kpconv::c;

namespace {

/// `cloud` is a `Cloud` or bare points.
template <class Points>
void segment(const InUse& call, const Model& model, const Points& cloud, int64_t size,
             const kpconv_segment_options* options, const kpconv_matrix* labels) {
  const View<int32_t> out = view<int32_t>(labels, "the labels");
  require(out.memory == Memory::host, "the labels must be in host memory");
  check_matrix(state_of(call).backend(), out, "the labels", size, 1);
  const std::vector<int32_t> codes = model.segment(call, cloud, segment_options(options));
  call->copy(view_of(codes), out);
}

}  // namespace

kpconv_status kpconv_model_calibrate(kpconv_context* context, const kpconv_model* model,
                                     const kpconv_cloud* cloud, kpconv_model** calibrated) {
  return give_handle(calibrated, [&] { return model_of(model).calibrate(InUse(context), cloud_of(cloud)); });
}

kpconv_status kpconv_model_segment(kpconv_context* context, const kpconv_model* model,
                                   const kpconv_cloud* cloud, const kpconv_segment_options* options,
                                   const kpconv_matrix* labels) {
  return guarded([&] {
    segment(InUse(context), model_of(model), cloud_of(cloud), cloud_of(cloud).size(), options, labels);
  });
}

kpconv_status kpconv_model_segment_points(kpconv_context* context, const kpconv_model* model,
                                          const kpconv_matrix* points, const kpconv_segment_options* options,
                                          const kpconv_matrix* labels) {
  return guarded([&] {
    const auto given = view<const double>(points, "the points");
    segment(InUse(context), model_of(model), given, given.rows, options, labels);
  });
}
