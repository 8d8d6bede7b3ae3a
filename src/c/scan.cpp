#include "c/handles.hpp"

using namespace kpconv;
using namespace kpconv::c;

struct kpconv_scan_labeller {
  std::shared_ptr<Session> session;
  ScanLabeller labeller;
};

kpconv_status kpconv_scan_labeller_create(kpconv_context* context, const kpconv_model* model,
                                          const kpconv_scan_options* options,
                                          kpconv_scan_labeller** labeller) {
  return give_handle(labeller, [&] {
    const auto given = read_options(options);
    const InUse call(context);
    return kpconv_scan_labeller{
        call.session, ScanLabeller(call, model_of(model),
                                   {given.max_points, strings_of(&given.columns, "the columns"),
                                    vector_of(&given.level_points, "level_points"), given.force != 0})};
  });
}

void kpconv_scan_labeller_destroy(kpconv_scan_labeller* labeller) { delete labeller; }

kpconv_status kpconv_scan_labeller_label(kpconv_scan_labeller* labeller, const kpconv_matrix* scan,
                                         const kpconv_matrix* labels) {
  return guarded([&] {
    kpconv_scan_labeller& own = required(labeller, "the scan labeller");
    own.labeller.label(InUse(own.session), view(scan, "the scan"), view<int32_t>(labels, "the labels"));
  });
}

kpconv_status kpconv_scan_labeller_check(kpconv_scan_labeller* labeller) {
  return guarded([&] {
    kpconv_scan_labeller& own = required(labeller, "the scan labeller");
    own.labeller.check(InUse(own.session));
  });
}

kpconv_status kpconv_scan_labeller_is_recorded(const kpconv_scan_labeller* labeller, int32_t* recorded) {
  return guarded([&] {
    required(recorded, "the result") = required(labeller, "the scan labeller").labeller.is_recorded() ? 1 : 0;
  });
}
