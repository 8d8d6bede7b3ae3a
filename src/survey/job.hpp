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
    if (std::isinf(b.square_size)) return true;
    if (!needs_steps(network->info, options.height)) return reach_of(a).meets(b.extent.box);
    const Box own = b.extent.box.widened(network->info.cell);
    return reach_of(a).meets(
        {GridSquare{place_of(own.low[0], own.low[1], grid.size), grid.size}.box().low,
         GridSquare{place_of(own.high[0], own.high[1], grid.size), grid.size}.box().high});
  }

  /// Whether a file's output differs from it only in the compressed layer of the classes.
  bool splices(const File& file, const CloudReader& reader) const {
    return !rules.adds_fields() && io::can_splice(reader, file.paths.output);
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

/// Reads a file into the wanted squares. With `keeps`, it fills `File::decoded`.
TileBuffers buffers_of(Job& job, int index, const std::function<bool(const Place&)>& wanted,
                       bool keeps = false);

/// Adds a file to the job's tile buffers. `run` may be on any thread, while no file ends, and `finish` is on
/// the caller's.
struct Gathering {
  void run(Job& job);
  void finish(Job& job);

  int index = 0;
  std::optional<Error> refusal{};  ///< Why it cannot be written.
  std::optional<Error> error{};
  TileBuffers found{};
};

/// The turn's own files, and those that reach the squares that they are known to have. All count as read from
/// now on.
std::vector<Gathering> unread_needs(Job& job, std::span<const int> turn);

/// Takes a square's tile buffer, which must hold all files that reach it. Adds those with points inside to
/// `owners`.
TileBuffer take_complete_buffer(Job& job, int group, const Place& place, std::set<int>& owners);

// In output.cpp

/// Throws if writing the file's output would destroy someone's changes.
void check_replaceable(const Job& job, const File& file);

/// Writes a labelled file with its results, and ends it. Its steps are called as those of `Gathering` are.
struct Writing {
  Writing(const Job& job, File& labelled);
  void run(Job& job);
  /// Does nothing unless `run` came to its end.
  void finish(Job& job);

  File& file;
  std::optional<FileReport> report;
};

}  // namespace kpconv::survey
