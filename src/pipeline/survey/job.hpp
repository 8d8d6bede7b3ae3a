#pragma once

/// What the steps of `segment_files` share, and those steps.

#include "net/network.hpp"
#include "pipeline/survey/inputs.hpp"
#include "pipeline/survey/ledger.hpp"
#include "pipeline/survey/piles.hpp"

namespace kpconv::survey {

struct Job {
  Job(Context& caller, const Model& model, const Survey& survey, const SurveyOptions& chosen);

  /// Where a file's points may matter. Headers round their bounds.
  Box reach_of(const File& file) const {
    return file.extent.box.widened(store.grid().margin + network->info.cell);
  }

  bool are_neighbors(const File& a, const File& b) const {
    return &a != &b && a.group == b.group && reach_of(a).meets(b.extent.box);
  }

  detail::ContextState& context;
  const SurveyOptions& options;
  std::shared_ptr<const Network> network;
  Rules rules;
  Records records;
  Inputs inputs;
  Ledger ledger;
  Shelf shelf;
  PileStore store;
  std::vector<File> files;
  std::map<int, Piles> piles;  ///< By group.
};

// In prepare.cpp

/// Measures all files, and returns those of this part in the order of work. Ends those that are up to date.
std::vector<int> prepare(Job& job);

// In gather.cpp

/// Reads a file into the wanted squares.
Piles piles_of(Job& job, int index, const std::function<bool(const Place&)>& wanted);

/// Adds a file to the job's piles, unless that was done.
void gather(Job& job, int index);

/// Takes a square's pile, once all files that reach it are in it. Adds those with points inside to `owners`.
Pile take_complete_pile(Job& job, int group, const Place& place, std::set<int>& owners);

// In output.cpp

/// Reads a labelled file again, writes it with its results, and ends it.
void write_output(Job& job, File& file);

}  // namespace kpconv::survey
