#include "survey/rules.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "core/views.hpp"
#include "io/formats.hpp"
#include "label/airborne/features.hpp"
#include "label/existing_classes.hpp"
#include "label/feature_ranges.hpp"
#include "label/las_codes.hpp"

namespace kpconv::survey {
namespace {

constexpr const char* confidence_name = "class_confidence";
constexpr const char* height_name = "HeightAboveGround";  // PDAL's name for it.

std::string probability_name(const ClassInfo& entry) { return fmt::format("probability_{}", entry.code); }

bool lists(const std::vector<int32_t>& codes, int32_t existing) {
  return std::ranges::find(codes, std::max(existing, 0)) != codes.end();
}

std::string description_of(const ClassInfo& entry) {
  const std::string named = "probability of " + entry.name;
  return !entry.name.empty() && named.size() <= io::longest_field_text
             ? named
             : fmt::format("probability of class {}", entry.code);
}

}  // namespace

Rules::Rules(const Threads& threads, const ModelInfo& model, const SurveyOptions& options)
    : threads_(threads), model_(model), options_(options) {
  for (const ClassInfo& entry : model.classes) codes_.push_back(entry.code);
  for (const auto& [from, to] : options.recode) {
    require(std::ranges::count(codes_, from) > 0, "the model has no code {} to replace; its codes are {}",
            from, fmt::join(codes_, ", "));
  }
  for (int32_t& code : codes_) code = options.recode.contains(code) ? options.recode.at(code) : code;
}

void Rules::check_input(const Cloud& header) const {
  const PointRecords trial(threads_, model_, header.points(), &header, {}, 0);
}

void Rules::check_first_batch(const Cloud& batch, View<const double> records) const {
  if (!options_.segment.force) check_feature_ranges(model_, batch);
  check_suitable(model_, options_.segment, records);
}

void Rules::check_output(const detail::ContextState& context, const Cloud& header,
                         const SurveyFile& file) const {
  std::vector<int32_t> written;
  std::ranges::copy_if(codes_, std::back_inserter(written), [](int32_t code) { return code >= 0; });
  header.check_writable(file.output, written);
  if (header.class_field().empty() && !(options_.keep.empty() && options_.only.empty()))
    context.warn(file.input.string() + " has no field 'classification', so all its points count as class 0");
}

bool Rules::has_scores(const Cloud& header) const {
  const auto is_there = [&](const ClassInfo& entry) { return header.has_field(probability_name(entry)); };
  return header.has_field(confidence_name) || std::ranges::any_of(model_.classes, is_there);
}

std::vector<bool> Rules::skipped(const Cloud& batch, std::span<const int32_t> classes) const {
  std::vector<int32_t> codes = options_.skip.value_or(std::vector<int32_t>());
  for (const int32_t code : noise_codes) {
    // An indoor model's 7 is a chair.
    const bool means_noise = batch.has_las_classes() || airborne::has_asprs_classes(model_) ||
                             std::ranges::count(model_.classes, code, &ClassInfo::code) == 0;
    if (!options_.skip && means_noise) codes.push_back(code);
  }
  std::vector<bool> skipped =
      options_.skip_withheld ? withheld_points(batch) : std::vector<bool>(classes.size());
  for (size_t row = 0; row < classes.size(); ++row) {
    if (lists(codes, classes[row])) skipped[row] = true;
  }
  return skipped;
}

bool Rules::protects(int32_t existing) const {
  if (lists(options_.keep, existing)) return true;
  if (!options_.only.empty()) return !lists(options_.only, existing);
  return !options_.segment.relabel_all && is_foreign_class(model_, existing) && !lists(codes_, existing);
}

PointRecords Rules::records_of(const Cloud& batch, int64_t first_row) const {
  return {threads_, model_, batch.points(), &batch, skipped(batch, classes_of(batch)), first_row};
}

void Rules::apply(Cloud& batch, std::span<const ScratchStore::Item> results, FileReport& report) const {
  const size_t size = batch.size();
  const int64_t width = extras().probabilities;
  std::vector<int32_t> winners(size, -1);
  std::vector<float> probabilities(size * width);
  std::vector<double> heights(options_.height ? size : 0);
  const double unit = std::abs(batch.units().vertical);
  std::vector<int32_t> classes;
  std::vector<bool> left_out;
  // Each point is in one item. The first task reads the points' present classes.
  threads_.parallel_for(1 + std::ssize(results), 1, [&](Chunk task) {
    if (task.index == 0) {
      classes = classes_of(batch);
      left_out = skipped(batch, classes);
      return;
    }
    const ScratchStore::Item& item = results[task.index - 1];
    std::vector<int32_t> values(item.size() / sizeof(int32_t));
    item.read(std::as_writable_bytes(std::span(values)));
    for (size_t at = 0; at < values.size(); at += extras().result_width()) {
      const int64_t row = values[at + result_row];
      if (row >= batch.size()) fail(ErrorCode::io, "the file changed while it was labelled");
      winners[row] = values[at + result_class];
      if (options_.height) heights[row] = std::bit_cast<float>(values[at + first_probability + width]) / unit;
      for (int64_t index = 0; index < width; ++index)
        probabilities[row * width + index] = std::bit_cast<float>(values[at + first_probability + index]);
    }
  });

  const bool confidence = keeps_scores_ && (options_.confidence || batch.has_field(confidence_name));
  std::vector<double> field(confidence ? size : 0);
  // For each of the model's classes, and then for points that keep theirs and that have none.
  const size_t kept = codes_.size(), unlabelled = kept + 1;
  std::vector<std::atomic<int64_t>> counts(unlabelled + 1);
  threads_.parallel_for(batch.size(), io::point_grain, [&](Chunk chunk) {
    std::vector<int64_t> own(counts.size());
    // Neighbours mostly have the same class.
    int32_t recent = 0;
    bool is_protected = protects(recent);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const int32_t winner = winners[row];
      if (std::exchange(recent, classes[row]) != classes[row]) is_protected = protects(recent);
      if (left_out[row] || is_protected || (winner >= 0 && codes_[winner] < 0)) {
        ++own[classes[row] < 0 ? unlabelled : kept];
      } else if (winner < 0) {
        classes[row] = -1;
        ++own[unlabelled];
      } else {
        classes[row] = codes_[winner];
        ++own[winner];
        if (confidence) field[row] = probabilities[row * width + winner];
      }
    }
    for (size_t index = 0; index < own.size(); ++index) counts[index] += own[index];
  });
  report.kept += counts[kept];
  report.unlabelled += counts[unlabelled];
  for (size_t index = 0; index < codes_.size(); ++index) {
    if (codes_[index] >= 0) report.labelled[codes_[index]] += counts[index];
  }

  batch.set_classification(classes);
  if (options_.height) batch.set_field(height_name, heights, FieldType::float32, "height above the ground");
  if (confidence)
    batch.set_field(confidence_name, field, FieldType::float32, "probability of the point's class");
  for (int64_t index = 0; index < width; ++index) {
    const ClassInfo& entry = model_.classes[index];
    if (!options_.probabilities && !batch.has_field(probability_name(entry))) continue;
    field.resize(size);
    for (size_t row = 0; row < size; ++row) field[row] = probabilities[row * width + index];
    batch.set_field(probability_name(entry), field, FieldType::float32, description_of(entry));
  }
}

}  // namespace kpconv::survey
