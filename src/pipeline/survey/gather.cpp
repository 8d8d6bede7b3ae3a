/// Reading files into the piles of their squares.

#include <algorithm>

#include "core/fail.hpp"
#include "pipeline/survey/job.hpp"

namespace kpconv::survey {

Piles piles_of(Job& job, int index, const std::function<bool(const Place&)>& wanted) {
  File& file = job.files[index];
  Piles piles;
  const Box box =
      job.inputs.read(file.paths, [&](int number, const Cloud& batch, View<const double> records) {
        job.store.add(records, {index, number}, wanted, piles);
        job.ledger.spend(file, reading * batch.size());
      });
  if (!file.extent.box.empty() && !file.extent.box.widened(job.network->info.cell).holds(box)) {
    if (job.inputs.trusts_headers()) throw WrongBounds();
    fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
  }
  return piles;
}

void gather(Job& job, int index) {
  File& file = job.files[index];
  if (std::exchange(file.read, true)) return;
  if (file.pending) {
    const auto check = [&] {
      check_replaceable(job, file);
      job.rules.check_output(job.context, job.inputs.open(file.paths).header(), file.paths);
    };
    if (const std::optional<Error> error = attempt(check)) job.ledger.give_up(file, *error);
    if (!file.pending && file.extent.box.empty()) return;
  }
  const auto wanted = [&](const Place& place) {
    const GridSquare square{place, job.store.grid().size};
    return file.pending || std::ranges::any_of(job.files, [&](const File& other) {
             return other.pending && other.group == file.group && square.meets(job.margin_of(other));
           });
  };
  Piles found;
  if (const std::optional<Error> error = attempt([&] { found = piles_of(job, index, wanted); }))
    return job.ledger.give_up_reading(file, *error);
  for (auto& [place, pile] : found) {
    if (std::ranges::any_of(pile.runs, [](const Run& run) { return run.owned > 0; }))
      file.places.insert(place);
    Pile& all = job.piles[file.group][place];
    all.square = pile.square;
    std::ranges::move(pile.runs, std::back_inserter(all.runs));
    std::ranges::move(pile.lowest, std::back_inserter(all.lowest));
  }
}

Pile take_complete_pile(Job& job, int group, const Place& place, std::set<int>& owners) {
  const GridSquare square{place, job.store.grid().size};
  for (int index = 0; index < std::ssize(job.files); ++index) {
    if (job.files[index].group == group && square.meets(job.reach_of(job.files[index]))) gather(job, index);
  }
  Pile pile = std::move(job.piles[group][place]);
  job.piles[group].erase(place);
  for (const Run& run : pile.runs) {
    if (job.files[run.source.file].places.erase(place) > 0) owners.insert(run.source.file);
  }
  // A cell's mean depends on the order of its points, which must not depend on the order of work.
  std::ranges::stable_sort(pile.runs, {}, [](const Run& run) { return run.source.file; });
  return pile;
}

}  // namespace kpconv::survey
