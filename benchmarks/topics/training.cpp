/// A training step of the narrow network.

#include "topics.hpp"
#include "training_step.hpp"

namespace kpconv::bench {
namespace {

void add_timings(Suite& suite, const Workload& w) {
  add(w.name + "/training/ours", [&] {
    return ours(suite.context, crop_size, [step = std::make_shared<TrainingStep>(suite, w)] { step->run(); });
  });
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  TrainingStep step(suite, w);
  const RawSamples raw = step.sample();
  Samples samples(state_of(suite.one_thread).backend(), raw, suite.model(w, "narrow").info());
  exports["raw"] = {{std::ssize(raw.labels), 3}, raw.points};
  exports["labels"] = tensor_of(samples.labels.front().second);
  // The later losses check the gradients and the optimiser.
  exports["losses"] = {
      {3}, {static_cast<float>(step.run()), static_cast<float>(step.run()), static_cast<float>(step.run())}};
}

const Registered topic({"training", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
