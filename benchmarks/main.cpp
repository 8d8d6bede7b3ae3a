#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "core/fail.hpp"
#include "gpu_goals.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

constexpr const char* usage =
    R"(kpconv_benchmark [--name=value]... [--benchmark_filter=REGEX and Google Benchmark's other flags]
  --data=FOLDER     holds als/ and bench/ (default ../shared/data)
  --scratch=FOLDER  for generated models (default build/benchmark/scratch)
  --model=PATH      the narrow network (default ../shared/models/als_small)
  --device=NAME     default cpu
  --precision=MODE  standard (default), fast or half
  --threads=N       default 2
  --task=TASK       time (default). For a GPU: goals or tune. For the Python peers:
                    export:TOPIC, device_memory or memory:WORKLOAD:narrow|wide|training
)";

std::map<std::string, std::string> read_flags(int argc, char** argv) {
  std::map<std::string, std::string> flags{{"--data", "../shared/data"},
                                           {"--scratch", "build/benchmark/scratch"},
                                           {"--model", "../shared/models/als_small"},
                                           {"--device", "cpu"},
                                           {"--precision", "standard"},
                                           {"--threads", "2"},
                                           {"--task", "time"}};
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    const size_t equals = word.find('=');
    const auto flag = flags.find(word.substr(0, equals));
    require(equals != std::string::npos && flag != flags.end(), "unknown argument {}\n{}", word, usage);
    flag->second = word.substr(equals + 1);
  }
  return flags;
}

void print_device_memory(Suite& suite) {
  for (const Workload& workload : suite.workloads) {
    for (const int64_t channels : {32, 128}) {
      fmt::print("{}/conv{} {}\n", workload.name, channels,
                 convolution_device_bytes(suite, workload, channels));
    }
  }
}

void run(std::map<std::string, std::string> flags) {
  const std::map<std::string, Precision> precisions{
      {"standard", Precision::standard}, {"fast", Precision::fast}, {"half", Precision::half}};
  require(precisions.contains(flags["--precision"]), "unknown precision {}", flags["--precision"]);
  Suite suite(flags["--data"], flags["--model"], flags["--scratch"],
              {.device = flags["--device"],
               .threads = std::stoi(flags["--threads"]),
               .precision = precisions.at(flags["--precision"]),
               .on_warning = [](const std::string& message) { fmt::print(stderr, "warning: {}\n", message); },
               .defer_table_checks = flags["--task"] == "goals"});
  const std::string& task = flags["--task"];
  for (const Topic& topic : all_topics()) {
    if (task == std::string("export:") + topic.name) return export_topic(suite, topic);
  }
  if (task == "goals") return print_goals(suite, flags["--data"]);
  if (task == "tune") return print_tile_table(suite);
  if (task == "device_memory") return print_device_memory(suite);
  for (const Workload& workload : suite.workloads) {
    for (const std::string work : {"narrow", "wide", "training"}) {
      if (task == "memory:" + workload.name + ":" + work)
        return fmt::print("{}\n", peak_bytes(suite, workload, work));
    }
  }
  require(task == "time", "unknown task {}\n{}", task, usage);
  benchmark::AddCustomContext("device", suite.context.device().name);
  benchmark::AddCustomContext("threads", std::to_string(suite.context.threads()));
  for (const Workload& workload : suite.workloads) {
    for (const Topic& topic : all_topics()) topic.add_timings(suite, workload);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}

}  // namespace
}  // namespace kpconv::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] { std::fputs(kpconv::bench::usage, stdout); });
  try {
    kpconv::bench::run(kpconv::bench::read_flags(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kpconv_benchmark: %s\n", error.what());
    return 1;
  }
}
