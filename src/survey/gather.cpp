/// Reading files into the tile buffers of their squares.

#include <algorithm>

#include "core/fail.hpp"
#include "survey/job.hpp"

namespace kpconv::survey {
namespace {

/// Keeps a file's last batches for its writing, as far as the job has room, so that they are decoded once.
void keep(Job& job, File& file, int number, Cloud batch, int64_t points_left) {
  if (file.kept.empty()) {
    // No field is wider than a double.
    const int64_t bytes = points_left * 8 * (3 + std::ssize(batch.field_names())) + job.min_kept_bytes;
    if (job.room_to_keep.fetch_sub(bytes) < bytes) {
      job.room_to_keep += bytes;
      return;
    }
    file.kept_bytes = bytes;
  }
  file.kept.emplace(number, std::move(batch));
}

}  // namespace

TileBuffers buffers_of(Job& job, int index, const std::function<bool(const Place&)>& wanted, bool keeps) {
  File& file = job.files[index];
  TileBuffers buffers;
  CloudReader reader = job.inputs.open(file.paths);
  keeps = keeps && reader.header().format().starts_with("LAZ");
  int64_t points_left = reader.size();
  const Box box = job.inputs.read(reader, [&](int number, Cloud& batch, View<const double> records) {
    job.store.add(records, {index, number}, file.square_size, wanted, buffers);
    const int64_t points = batch.size();
    job.manifest.spend(file, reading * points);
    if (keeps) keep(job, file, number, std::move(batch), points_left);
    points_left -= points;
  });
  if (!file.extent.box.empty() && !file.extent.box.widened(job.network->info.cell).holds(box)) {
    if (job.inputs.trusts_headers()) throw WrongBounds();
    fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
  }
  if (!file.kept.empty()) file.reader = std::move(reader);
  return buffers;
}

void Gathering::run(Job& job) {
  const File& file = job.files[index];
  if (file.pending) {
    refusal = attempt([&] {
      check_replaceable(job, file);
      job.rules.check_output(job.context, job.inputs.open(file.paths).header(), file.paths);
    });
    if (refusal && file.extent.box.empty()) return;
  }
  const bool is_written = file.pending && !refusal;
  const auto wanted = [&](const Place& place) {
    const GridSquare square{place, file.square_size};
    return is_written || std::ranges::any_of(job.files, [&](const File& other) {
             return other.pending && other.group == file.group && square.meets(job.margin_of(other));
           });
  };
  error = attempt([&] { found = buffers_of(job, index, wanted, is_written); });
}

void Gathering::finish(Job& job) {
  File& file = job.files[index];
  if (refusal) job.manifest.give_up(file, *refusal);
  if (error) return job.manifest.give_up_reading(file, *error);
  for (auto& [place, buffer] : found) {
    if (std::ranges::any_of(buffer.runs, [](const Run& run) { return run.owned > 0; }))
      file.places.insert(place);
    TileBuffer& all = job.buffers[file.group][place];
    all.square = buffer.square;
    std::ranges::move(buffer.runs, std::back_inserter(all.runs));
    std::ranges::move(buffer.lowest, std::back_inserter(all.lowest));
  }
}

std::vector<Gathering> unread_needs(Job& job, std::span<const int> turn) {
  std::vector<Gathering> needs;
  for (const int own : turn) {
    const File& file = job.files[own];
    for (int index = 0; file.pending && index < std::ssize(job.files); ++index) {
      File& other = job.files[index];
      const auto is_reached = [&](const Place& place) {
        return GridSquare{place, file.square_size}.meets(job.reach_of(other));
      };
      if (other.read ||
          (index != own && (other.group != file.group || std::ranges::none_of(file.places, is_reached))))
        continue;
      other.read = true;
      needs.push_back({index});
    }
  }
  return needs;
}

TileBuffer take_complete_buffer(Job& job, int group, const Place& place, std::set<int>& owners) {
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
