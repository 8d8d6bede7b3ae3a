#include "train/validation.hpp"

#include <limits>

#include "core/views.hpp"
#include "label/segment.hpp"
#include "net/run/executor.hpp"
#include "train/data/labelled_file.hpp"

namespace kpconv {

Scores score_squares(Context& context, const Network& network, const TrainingData& data,
                     const Sampler& sampler) {
  Backend& backend = state_of(context).backend();
  Executor executor(backend, network, {network.last_node()});
  const std::vector<ClassInfo>& classes = network.info.classes;
  LabelCounts counts;
  for (const Square& square : data.validation_squares()) {
    const RawSamples raw = sampler.validation(state_of(context).threads, square);
    if (raw.labels.empty()) continue;
    const Samples samples(backend, raw, network.info);
    auto logits = backend.allocate<float>(samples.points.rows(), std::ssize(classes));
    executor.run(samples.batch(), samples.features, network.info.neighbor_limits, logits);
    auto winners = backend.allocate<int32_t>(logits.rows());
    auto cells = backend.allocate<int32_t>(std::ssize(raw.labels));
    backend.indexing->argmax({logits, winners});
    backend.sampling->cell_of_points({samples.cells, cells});
    const std::vector<int32_t> winner_of = download(backend, winners.view());
    const std::vector<int32_t> cell_of = download(backend, cells.view());
    for (size_t row = 0; row < raw.labels.size(); ++row) {
      if (raw.labels[row] < 0 || raw.labels[row] >= data.first_set_label()) continue;
      const int32_t winner = winner_of[cell_of[row]];
      ++counts[{data.classes()[raw.labels[row] % data.classes().size()].codes[0],
                winner < 0 ? -1 : classes[winner].code}];
    }
  }
  return score(counts, data.classes());
}

Scores score_files(Context& context, const Model& model, const TrainingOptions& options,
                   const std::vector<ClassGroup>& classes) {
  // A batch may lack its points' neighbours, so each file is taken whole.
  constexpr int64_t max_points = std::numeric_limits<int32_t>::max();
  LabelCounts counts;
  for (const LabelledFile& file : options.validation) {
    read_labelled(context, file, options, max_points, [&](const LabelledBatch& batch) {
      count_labels(batch.codes,
                   codes_of(state_of(context), network_of(model), batch.points.view(), &batch.cloud,
                            {.force = true, .relabel_all = true}),
                   counts);
      return true;
    });
  }
  return score(counts, classes);
}

}  // namespace kpconv
