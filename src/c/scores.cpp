#include "c/results.hpp"

using namespace kpconv;
using namespace kpconv::c;

struct kpconv_label_counts {
  LabelCounts counts;
};

kpconv_status kpconv_label_counts_create(kpconv_label_counts** counts) {
  return give_handle(counts, [] { return LabelCounts(); });
}

void kpconv_label_counts_destroy(kpconv_label_counts* counts) { delete counts; }

kpconv_status kpconv_label_counts_add(kpconv_label_counts* counts, const kpconv_int32s* truth,
                                      const kpconv_int32s* predicted) {
  return guarded([&] {
    count_labels(vector_of(truth, "the true labels"), vector_of(predicted, "the predicted labels"),
                 required(counts, "the counts").counts);
  });
}

kpconv_status kpconv_score(const kpconv_label_counts* counts, const kpconv_class_groups* classes,
                           const kpconv_scores** result) {
  return give_result(result, [&](Storage& storage) {
    return storage.scores(score(required(counts, "the counts").counts, groups_of(classes)));
  });
}
