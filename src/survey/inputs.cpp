#include "survey/inputs.hpp"

#include <fmt/format.h>

#include "core/context_state.hpp"
#include "core/overlap.hpp"
#include "io/crs/crs.hpp"
#include "io/read_options.hpp"

namespace kpconv::survey {

CloudReader Inputs::open(const SurveyFile& file) const {
  CloudReader reader(context_, file.input, options_.reading);
  if (reader.size() > 0) rules_.check_input(reader.header());
  return reader;
}

Extent Inputs::extent(const SurveyFile& file, const std::string& stamp, bool may_join) const {
  const std::string key = stamp + text_of(options_.reading);
  if (const std::optional<Extent> known = may_join ? records_.extent(file, key) : std::nullopt) return *known;
  CloudReader reader = open(file);
  Extent extent{.points = reader.size(),
                .crs = io::horizontal_code(reader.header().crs()),
                .has_scores = rules_.has_scores(reader.header())};
  // A driving scan's origin is its scanner.
  const bool driving = reader.header().format().starts_with("KITTI");
  if (!may_join || (driving && options_.joining == Joining::adjacent)) return extent;
  const std::optional<Bounds> stated = trusts_headers_ ? reader.stated_bounds() : std::nullopt;
  if (const std::optional<Bounds> bounds = stated ? stated : reader.measure_bounds()) {
    const double metres = reader.header().units().horizontal;
    extent.box = {{bounds->min[0] * metres, bounds->min[1] * metres},
                  {bounds->max[0] * metres, bounds->max[1] * metres}};
  }
  if (!stated && !driving && !extent.has_scores) records_.keep(file, key, extent);
  return extent;
}

Footprint Inputs::footprint(const SurveyFile& file, const std::string& stamp, double cell) const {
  const std::string key = fmt::format("surface {} {} {}", stamp, settings_of(options_), cell);
  Footprint footprint = records_.footprint(file, key);
  if (!footprint.squares.empty()) return footprint;
  CloudReader reader = open(file);
  read(reader, [&](int, const Cloud& batch, View<const double> records) {
    footprint.add(batch, records, cell);
    state_of(context_).check_cancelled();
  });
  records_.keep(file, key, footprint);
  return footprint;
}

Box Inputs::read(CloudReader& reader,
                 const std::function<void(int, Cloud&, View<const double>)>& take) const {
  Box box;
  int64_t first_row = 0;
  std::optional<Cloud> next = reader.next();
  for (int number = 0; next && next->size() > 0; ++number) {
    Cloud batch = std::move(*next);
    const auto use = [&] {
      const PointRecords made = rules_.records_of(batch, first_row);
      const View<const double> records = made.rows;
      for (int64_t row = 0; row < records.rows; ++row) box.include(records(row, 0), records(row, 1));
      if (number == 0) rules_.check_first_batch(batch, records);
      first_row += batch.size();
      take(number, batch, records);
    };
    const std::function<void()> decode = [&] { next = reader.next(); };
    beside(state_of(context_).threads, use, {&decode, 1});
  }
  return box;
}

}  // namespace kpconv::survey
