#include "label/airborne/strips.hpp"

#include "label/terrain/plane.hpp"

namespace kpconv::airborne {
namespace {

constexpr size_t min_columns = 20;
constexpr size_t max_columns = 2000;
constexpr int rounds = 5;

// In metres.
constexpr float roughest = 0.22F;
constexpr float min_correction = 0.03F;
constexpr float max_correction = 0.4F;

struct Echo {
  std::uint16_t strip = 0;
  std::array<float, 3> at{};

  auto operator<=>(const Echo&) const = default;
};

/// The echoes of some columns that more than one strip has seen, each sorted by strip.
std::vector<std::vector<Echo>> shared_columns(View<const float> points, std::span<const Signal> signals,
                                              const Columns& columns) {
  std::vector<int64_t> cells;
  for (int64_t cell = 0; cell < columns.count(); ++cell) {
    const std::span<const Columns::Entry> entries = columns[cell];
    if (entries.size() < 5 || entries.back().z - entries.front().z > 2) continue;
    const std::uint16_t first = signals[entries[0].row].strip;
    if (std::ranges::any_of(entries, [&](const auto& entry) { return signals[entry.row].strip != first; }))
      cells.push_back(cell);
  }
  std::vector<std::vector<Echo>> shared;
  for (size_t index = 0; index < cells.size(); index += cells.size() / max_columns + 1) {
    std::vector<Echo>& echoes = shared.emplace_back();
    for (const auto& [z, row] : columns[cells[index]])
      echoes.push_back({signals[row].strip, {points(row, 0), points(row, 1), z}});
    std::ranges::sort(echoes);
    const std::array<float, 3> origin = echoes[0].at;
    for (Echo& echo : echoes) std::ranges::transform(echo.at, origin, echo.at.begin(), std::minus());
  }
  return shared;
}

/// Adds each strip's mean height above the column's plane, if the column is smooth.
void add_misfits(const std::vector<Echo>& echoes, std::map<std::uint16_t, std::vector<float>>& misfits) {
  PlaneFit fit;
  for (const auto& [strip, at] : echoes) fit.add(at[0], at[1], at[2]);
  const Plane plane = fit.plane(0.05F);
  const auto above = [&](const Echo& echo) { return echo.at[2] - plane.at(echo.at[0], echo.at[1]); };
  float squares = 0;
  for (const Echo& echo : echoes) squares += above(echo) * above(echo);
  if (squares > roughest * roughest * static_cast<float>(echoes.size())) return;
  for (size_t next = 0; next < echoes.size();) {
    const size_t first = next;
    float sum = 0;
    for (; next < echoes.size() && echoes[next].strip == echoes[first].strip; ++next)
      sum += above(echoes[next]);
    misfits[echoes[first].strip].push_back(sum / static_cast<float>(next - first));
  }
}

}  // namespace

std::map<std::uint16_t, float> strip_corrections(View<const float> points, std::span<const Signal> signals,
                                                 const Columns& columns) {
  std::vector<std::vector<Echo>> shared = shared_columns(points, signals, columns);
  std::map<std::uint16_t, float> corrections;
  // A plane through a few points takes up part of the misfit, so one round does not find it all.
  for (int round = 0; round < rounds; ++round) {
    std::map<std::uint16_t, std::vector<float>> misfits;
    for (const std::vector<Echo>& echoes : shared) add_misfits(echoes, misfits);
    std::map<std::uint16_t, float> steps;
    for (auto& [strip, values] : misfits) {
      if (values.size() < min_columns) continue;
      const auto middle = values.begin() + std::ssize(values) / 2;
      std::ranges::nth_element(values, middle);
      corrections[strip] += steps[strip] = -*middle;
    }
    for (std::vector<Echo>& echoes : shared) {
      for (Echo& echo : echoes) {
        if (const auto step = steps.find(echo.strip); step != steps.end()) echo.at[2] += step->second;
      }
    }
  }
  std::erase_if(corrections, [](const auto& entry) {
    return std::abs(entry.second) < min_correction || std::abs(entry.second) > max_correction;
  });
  return corrections;
}

}  // namespace kpconv::airborne
