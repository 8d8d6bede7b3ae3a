#pragma once

/// What the steps of `segment_files` share, and those steps.

#include "label/buffers/tile_buffers.hpp"
#include "label/labeller.hpp"
#include "net/graph/network.hpp"
#include "survey/inputs.hpp"
#include "survey/manifest.hpp"

namespace kpconv::survey {

struct Job {
  Job(Context& caller, const Model& model, const Survey& survey, const SurveyOptions& chosen,
      bool trusts_headers);

  /// The squares whose tile buffers get a file's points meet this. Headers round their bounds.
  Box margin_of(const File& file) const {
    return file.extent.box.widened(store.grid().margin + network->info.cell);
  }

  /// Where a file's points may matter.
  Box reach_of(const File& file) const { return margin_of(file).widened(store.grid().reach); }

  /// Whether the labels of `b` may depend on `a`. The relief and the ranks of intensity are a whole square's.
  bool are_neighbors(const File& a, const File& b) const {
    const SquareGrid& grid = store.grid();
    if (&a == &b || a.group != b.group) return false;
    if (!needs_steps(network->info, options.height)) return reach_of(a).meets(b.extent.box);
    const Box own = b.extent.box.widened(network->info.cell);
    return reach_of(a).meets(
        {GridSquare{place_of(own.low[0], own.low[1], grid.size), grid.size}.box().low,
         GridSquare{place_of(own.high[0], own.high[1], grid.size), grid.size}.box().high});
  }

  detail::ContextState& context;
  const SurveyOptions& options;
  std::shared_ptr<const Network> network;
  Rules rules;
  Records records;
  Inputs inputs;
  Manifest manifest;
  ScratchStore scratch;
  TileStore store;
  std::vector<File> files;
  std::map<int, TileBuffers> buffers;  ///< By group.
};

// In prepare.cpp

/// Measures all files, and returns those of this part in the order of work. Ends those that are up to date.
std::vector<int> prepare(Job& job);

// In gather.cpp

/// Reads a file into the wanted squares.
TileBuffers buffers_of(Job& job, int index, const std::function<bool(const Place&)>& wanted);

/// Adds a file to the job's tile buffers, unless that was done.
void gather(Job& job, int index);

/// Takes a square's tile buffer, once all files that reach it are in it. Adds those with points inside to
/// `owners`.
TileBuffer take_complete_buffer(Job& job, int group, const Place& place, std::set<int>& owners);

// In output.cpp

/// Throws if writing the file's output would destroy someone's changes.
void check_replaceable(const Job& job, const File& file);

/// Reads a labelled file again, writes it with its results, and ends it.
void write_output(Job& job, File& file);

}  // namespace kpconv::survey
