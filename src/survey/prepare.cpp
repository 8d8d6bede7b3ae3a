/// Deciding which files a job labels, in which order, and with which neighbour limits.

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "label/buffers/round.hpp"
#include "label/tiles/spheres.hpp"
#include "net/file/model_file.hpp"
#include "survey/job.hpp"

namespace kpconv::survey {
namespace {

bool in_other_systems(const File& a, const File& b) {
  return a.extent.crs != 0 && b.extent.crs != 0 && a.extent.crs != b.extent.crs;
}

void warn_of_stacked(const Job& job, const Layout& layout) {
  if (layout.stacked.empty()) return;
  const auto [above, below] = layout.stacked[0];
  job.context.warn(fmt::format(
      "{} {} {}, so they are labelled apart{}; '--join all' labels them as one cloud",
      job.files[above].paths.input.string(),
      in_other_systems(job.files[above], job.files[below]) ? "has another coordinate reference system than"
                                                           : "is another scan of the same ground as",
      job.files[below].paths.input.string(),
      layout.stacked.size() == 1 ? "" : fmt::format(", as are {} more", layout.stacked.size() - 1)));
}

std::vector<int> arrange(Job& job) {
  const SurveyOptions& options = job.options;
  const bool may_join = job.files.size() > 1 && options.joining != Joining::none;
  std::vector<Box> boxes;
  std::vector<std::optional<Error>> errors;
  for (File& file : job.files) {
    job.manifest.report_progress();
    file.stamp = stamp_of(file.paths.input);
    errors.push_back(attempt([&] { file.extent = job.inputs.extent(file.paths, file.stamp, may_join); }));
    boxes.push_back(file.extent.box);
    if (file.extent.has_scores) job.rules.keep_scores();
  }
  const double cell = job.network->info.cell;
  // Few files are compared at a time, and a survey's samples would add up.
  constexpr size_t max_footprints = 512;
  std::map<int, Footprint> footprints;
  const auto footprint_of = [&](int index) -> const Footprint& {
    const File& file = job.files[index];
    const auto [entry, is_new] = footprints.try_emplace(index);
    if (is_new && !errors[index])
      errors[index] =
          attempt([&, &made = entry->second] { made = job.inputs.footprint(file.paths, file.stamp, cell); });
    return entry->second;
  };
  const Layout layout = lay_out(boxes, options.joining, [&](int a, int b) {
    if (in_other_systems(job.files[a], job.files[b])) return true;
    if (!may_be_rivals(boxes[a], boxes[b], cell)) return false;
    if (footprints.size() > max_footprints) footprints.clear();
    return are_rivals(footprint_of(a), footprint_of(b), cell);
  });
  warn_of_stacked(job, layout);
  std::map<int, int64_t> group_points;
  for (size_t index = 0; index < job.files.size(); ++index)
    group_points[layout.groups[index]] += job.files[index].extent.points;
  std::vector<int> order;
  for (int64_t position = 0; position < std::ssize(job.files); ++position) {
    const int index = layout.order[position];
    File& file = job.files[index];
    file.group = layout.groups[index];
    file.square_size = is_one_room(*job.network, group_points[file.group]) ? HUGE_VAL : job.store.grid().size;
    file.own = file.pending = position * options.parts / std::ssize(job.files) == options.part;
    if (file.own) order.push_back(index);
    if (const std::optional<Error>& error = errors[index]) job.manifest.give_up_reading(file, *error);
  }
  return order;
}

/// Also of files that turn out to be up to date, and so are not written again.
void clear_up_after_killed_jobs(const Job& job) {
  std::vector<std::filesystem::path> written;
  for (const File& file : job.files) {
    if (!file.own) continue;
    written.push_back(file.paths.output);
    std::ranges::copy(job.records.paths_of(file.paths), std::back_inserter(written));
  }
  remove_leftovers(written);
}

/// From the largest file, since a sliver at a survey's edge has few neighbours.
void estimate_limits(Job& job) {
  const Network& network = *job.network;
  std::vector<int> by_size(job.files.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(),
                           [&](int index) { return job.files[index].extent.points; });
  for (const int index : by_size) {
    LimitEstimate estimate(network);
    const std::optional<Error> error = attempt([&] {
      for (auto& [place, whole] : buffers_of(job, index, [](const Place&) { return true; })) {
        job.store.for_each_part(std::move(whole), [&](TileBuffer buffer) {
          LoadedTile loaded(job.store, std::move(buffer), network.info, false);
          loaded.prepare();
          add_to_estimate(job.context, network, loaded.piece(), estimate);
        });
      }
    });
    if (error) job.manifest.give_up_reading(job.files[index], *error);
    if (error || estimate.empty()) continue;
    job.context.warn(estimate.warning(job.files[index].paths.input.string()));
    job.network = with_limits(network, estimate);
    return;
  }
}

void resume(Job& job) {
  const std::string settings = hashed(fmt::format("{} {} {} {} {}", version(), description_of(*job.network),
                                                  weights_digest(*job.network), settings_of(job.options),
                                                  static_cast<int>(job.context.options.precision)));
  for (File& file : job.files) {
    if (!file.pending) continue;
    std::multiset<std::string> around;
    for (const File& other : job.files) {
      if (job.are_neighbors(other, file)) around.insert(other.stamp);
    }
    file.key = hashed(fmt::format("{} {} {}", settings, file.stamp, fmt::join(around, " ")));
    if (job.options.restart) continue;
    if (std::optional<FileReport> done = job.records.report(file.paths, file.key))
      job.manifest.end(file, std::move(*done));
  }
}

}  // namespace

std::vector<int> prepare(Job& job) {
  std::vector<int> order = arrange(job);
  clear_up_after_killed_jobs(job);
  if (job.network->info.neighbor_limits.empty()) estimate_limits(job);
  resume(job);
  return order;
}

}  // namespace kpconv::survey
