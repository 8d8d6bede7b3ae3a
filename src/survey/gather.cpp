/// Reading files into the tile buffers of their squares.

#include <algorithm>

#include "core/fail.hpp"
#include "survey/job.hpp"

namespace kpconv::survey {

TileBuffers buffers_of(Job& job, int index, const std::function<bool(const Place&)>& wanted) {
  File& file = job.files[index];
  TileBuffers buffers;
  const Box box =
      job.inputs.read(file.paths, [&](int number, const Cloud& batch, View<const double> records) {
        job.store.add(records, {index, number}, wanted, buffers);
        job.manifest.spend(file, reading * batch.size());
      });
  if (!file.extent.box.empty() && !file.extent.box.widened(job.network->info.cell).holds(box)) {
    if (job.inputs.trusts_headers()) throw WrongBounds();
    fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
  }
  return buffers;
}

void gather(Job& job, int index) {
  File& file = job.files[index];
  if (std::exchange(file.read, true)) return;
  if (file.pending) {
    const auto check = [&] {
      check_replaceable(job, file);
      job.rules.check_output(job.context, job.inputs.open(file.paths).header(), file.paths);
    };
    if (const std::optional<Error> error = attempt(check)) job.manifest.give_up(file, *error);
    if (!file.pending && file.extent.box.empty()) return;
  }
  const auto wanted = [&](const Place& place) {
    const GridSquare square{place, job.store.grid().size};
    return file.pending || std::ranges::any_of(job.files, [&](const File& other) {
             return other.pending && other.group == file.group && square.meets(job.margin_of(other));
           });
  };
  TileBuffers found;
  if (const std::optional<Error> error = attempt([&] { found = buffers_of(job, index, wanted); }))
    return job.manifest.give_up_reading(file, *error);
  for (auto& [place, buffer] : found) {
    if (std::ranges::any_of(buffer.runs, [](const Run& run) { return run.owned > 0; }))
      file.places.insert(place);
    TileBuffer& all = job.buffers[file.group][place];
    all.square = buffer.square;
    std::ranges::move(buffer.runs, std::back_inserter(all.runs));
    std::ranges::move(buffer.lowest, std::back_inserter(all.lowest));
  }
}

TileBuffer take_complete_buffer(Job& job, int group, const Place& place, std::set<int>& owners) {
  const GridSquare square{place, job.store.grid().size};
  for (int index = 0; index < std::ssize(job.files); ++index) {
    if (job.files[index].group == group && square.meets(job.reach_of(job.files[index]))) gather(job, index);
  }
  TileBuffer buffer = std::move(job.buffers[group][place]);
  job.buffers[group].erase(place);
  for (const Run& run : buffer.runs) {
    if (job.files[run.source.file].places.erase(place) > 0) owners.insert(run.source.file);
  }
  // A cell's mean depends on the order of its points, which must not depend on the order of work.
  std::ranges::stable_sort(buffer.runs, {}, [](const Run& run) { return run.source.file; });
  return buffer;
}

}  // namespace kpconv::survey
