/// Reading files into the tile buffers of their squares.

#include <algorithm>

#include "core/fail.hpp"
#include "label/airborne/features.hpp"
#include "survey/job.hpp"

namespace kpconv::survey {
namespace {

bool reads_only_basic_fields(const ModelInfo& model) {
  return airborne::is_airborne(model) ||
         std::ranges::all_of(field_features(model),
                             [](const InputFeature& it) { return it.name == "intensity"; });
}

}  // namespace

TileBuffers buffers_of(Job& job, int index, const std::function<bool(const Place&)>& wanted, bool keeps) {
  File& file = job.files[index];
  TileBuffers buffers;
  CloudReader reader = job.inputs.open(file.paths);
  if (keeps) file.decoded = std::make_unique<DecodedFile>(job.scratch);
  const bool splices = keeps && job.splices(file, reader);
  const bool suffice = (splices || !keeps) && reads_only_basic_fields(job.network->info) &&
                       job.options.reading.class_field.empty();
  io::set_decoding(reader, {suffice, splices, keeps ? file.decoded.get() : nullptr});
  const Box box = job.inputs.read(reader, [&](int number, Cloud& batch, View<const double> records) {
    job.store.add(records, {index, number}, file.square_size, wanted, buffers);
    job.manifest.spend(file, reading * batch.size());
  });
  if (!file.extent.box.empty() && !file.extent.box.widened(job.network->info.cell).holds(box)) {
    if (job.inputs.trusts_headers()) throw WrongBounds();
    fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
  }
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
