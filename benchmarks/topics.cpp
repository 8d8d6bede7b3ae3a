#include "topics.hpp"

#include <fmt/ranges.h>

namespace kpconv::bench {

std::vector<Topic>& all_topics() {
  static std::vector<Topic> topics;
  return topics;
}

void add_with_one_thread(Suite& suite, const std::string& work,
                         const std::function<Work(Context&)>& prepare) {
  const auto usual = [prepare, &suite] { return prepare(suite.context); };
  add(work + "/ours", usual);
  add_beside(
      work + "/one_thread", [prepare, &suite] { return prepare(suite.one_thread); }, usual);
}

void add_ten_times(const std::string& work, const Array<float>& cloud,
                   const std::function<Work(const Array<float>&)>& prepare) {
  const auto single = [prepare, &cloud] { return prepare(cloud); };
  const auto in_turn = [single] {
    std::vector<Work> works(10);
    for (Work& each : works) each = single();
    return Work{[works] {
      for (const Work& each : works) each.run();
    }};
  };
  add_beside(
      work + "/tenfold", [prepare, &cloud] { return prepare(repeated(cloud, 10)); }, single);
  add_beside(work + "/ten_clouds", in_turn, single);
}

void add_awkward(const Workload& workload, const std::string& work,
                 const std::function<Work(const Array<float>&)>& prepare) {
  if (workload.name != "village") return;
  for (const std::string kind : {"usual", "line", "plane", "duplicates", "outlier", "core"})
    add(fmt::format("awkward/{}/{}", work, kind),
        [=, &workload] { return prepare(awkward_cloud(kind, workload)); });
}

void export_topic(Suite& suite, const Topic& topic) {
  for (const Workload& w : suite.workloads) {
    Exports exports{{"crop", tensor_of(w.crop)}, {"whole", tensor_of(w.whole)}};
    if (topic.add_exports != nullptr) topic.add_exports(suite, w, exports);
    write_safetensors(
        suite.scratch / fmt::format("{}_{}.safetensors", w.name, topic.name), exports,
        {{"cell", fmt::to_string(w.cell)}, {"limits", fmt::format("{}", fmt::join(w.limits, ","))}});
  }
}

}  // namespace kpconv::bench
