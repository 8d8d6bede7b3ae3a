#include "train/data/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "label/airborne/features.hpp"
#include "label/las_codes.hpp"
#include "label/terrain/local_height.hpp"
#include "label/tiles/spheres.hpp"
#include "ops/arguments.hpp"
#include "train/data/airborne_samples.hpp"
#include "train/data/buildings.hpp"
#include "train/data/outliers.hpp"

namespace kpconv {
namespace {

/// Codes with at least this share of the points are drawn equally often. Rarer ones would be learnt by
/// heart.
constexpr double common_share = 0.01;

/// A sample gets a house for this much of its squared radius, and at most a few.
constexpr double area_of_a_house = 150;

// For an airborne model. Thinning stops at this many points to a square metre.
constexpr double min_density = 0.4;
constexpr double landform_share = 0.25;
constexpr double power_line_share = 0.15;

int32_t code_of(View<const float> records, int64_t row) {
  return std::bit_cast<int32_t>(records(row, PointCache::code_column));
}

/// A group norm measures all that is stacked, and labelling shows it one sphere at a time. But a batch norm
/// learns little from a single sample, so a network with both is trained on stacks, as KPConvX is.
bool trains_on_stacks(const Network& network) {
  const auto has = [&](Op op) { return std::ranges::count(network.nodes, op, &Node::op) > 0; };
  return has(Op::batch_norm) || !has(Op::group_norm);
}

RawSamples stacked(const std::vector<RawSamples>& parts) {
  RawSamples all{.weights = parts[0].weights, .sets = parts[0].sets};
  for (const RawSamples& part : parts) {
    all.points.insert(all.points.end(), part.points.begin(), part.points.end());
    all.features.insert(all.features.end(), part.features.begin(), part.features.end());
    all.labels.insert(all.labels.end(), part.labels.begin(), part.labels.end());
    all.starts.push_back(std::ssize(all.labels));
  }
  return all;
}

template <class T>
void keep_rows(std::vector<T>& values, size_t width, const std::vector<int64_t>& rows) {
  for (size_t i = 0; i < rows.size() * width; ++i) values[i] = values[rows[i / width] * width + i % width];
  values.resize(rows.size() * width);
}

/// Adds houses, with terraces and a pool among them.
void settle(RawSamples& sample, int32_t ground, int32_t building, double radius, Random& random) {
  const int plots = std::min(8, static_cast<int>(std::ceil(radius * radius / area_of_a_house)));
  const View<float> points = view_of(sample.points, 3);
  for (int plot = 0; plot < plots; ++plot)
    raise_terrace(points, sample.labels, ground, building, radius, random);
  for (int plot = 0; plot < plots; ++plot) {
    if (random.below(4) != 0) raise_house(points, sample.labels, ground, building, radius, random);
  }
  const std::vector<int64_t> rows = rows_round_a_pool(points, radius, random);
  keep_rows(sample.features, sample.features.size() / sample.labels.size(), rows);
  keep_rows(sample.points, 3, rows);
  keep_rows(sample.labels, 1, rows);
}

}  // namespace

Samples::Samples(Backend& backend, const RawSamples& raw, const ModelInfo& model)
    : starts(raw.starts.size()), class_points(model.classes.size()), sets(raw.sets) {
  const Input<float> raw_points(backend, view_of(raw.points, 3));
  cells = backend.sampling->group_cells({{*raw_points, raw.starts}, inverse_of_cell(model.cell), starts});
  points = backend.allocate<float>(cells.count, 3);
  features = backend.allocate<float>(cells.count, std::ssize(model.features));
  auto modes = backend.allocate<int32_t>(cells.count);
  backend.sampling->cell_means({cells, *raw_points, points});
  backend.sampling->cell_means(
      {cells, *Input<float>(backend, view_of(raw.features, features.cols())), features});
  backend.sampling->cell_modes({cells, *Input<int32_t>(backend, view_of(raw.labels)), modes});
  std::vector<int32_t> shifted = download(backend, modes.view());
  const auto first_set = static_cast<int32_t>(class_points.size() * raw.weights.size());
  for (const int32_t label : shifted) {
    if (label >= 0 && label < first_set) ++class_points[label % class_points.size()];
  }
  set_points = std::ranges::count_if(shifted, [&](int32_t label) { return label >= first_set; });
  if (set_points > 0) {
    std::vector<int32_t> indices = shifted;
    for (int32_t& index : indices) index -= first_set;
    set_of_point = upload(backend, view_of(indices));
  }
  for (const double weight : raw.weights) {
    labels.emplace_back(weight, upload(backend, view_of(shifted)));
    for (int32_t& label : shifted) label -= static_cast<int32_t>(class_points.size());
  }
}

void Samples::move_to(Backend& device, Backend& host, const Network& network) {
  Pyramid& levels = pyramid.emplace();
  levels.build(host, network.cells, batch());
  cells = {};
  for (Array<float>* array : {&points, &features}) *array = upload(device, array->view());
  for (auto& [weight, indices] : labels) indices = upload(device, indices.view());
  set_of_point = upload(device, set_of_point.view());
  levels.upload_to(device, batch());
}

Sampler::Sampler(const TrainingData& data, const Network& network, const Augmentation& augmentation,
                 uint64_t seed)
    : data_(data),
      model_(network.info),
      spheres_(needs_spheres(network)),
      stacks_(trains_on_stacks(network)),
      airborne_(airborne::is_airborne(model_)),
      generates_(airborne::has_asprs_classes(model_) && augmentation.scenes > 0),
      augmentation_(augmentation),
      seed_(seed) {
  require(augmentation.halls + augmentation.houses == 0 ||
              std::min(data.label_of(ground_code), data.label_of(building_code)) >= 0,
          "halls and houses need the codes {} (ground) and {} (building) among the classes", ground_code,
          building_code);
  std::map<std::pair<int32_t, int>, CodeBlocks> holders;
  const std::vector<PointCache::Block>& blocks = data.cache().blocks();
  double total = 0;
  for (int64_t index = 0; index < std::ssize(blocks); ++index) {
    if (!data.trains_on(blocks[index])) continue;
    for (const auto& [code, count] : blocks[index].codes) {
      if (data.label_of(code) < 0) continue;
      const int file = airborne_ ? blocks[index].place.file : 0;
      CodeBlocks& own = holders.try_emplace({code, file}, CodeBlocks{code}).first->second;
      own.blocks.push_back(index);
      own.ends.push_back(count + (own.ends.empty() ? 0 : own.ends.back()));
      total += static_cast<double>(count);
    }
  }
  if (total == 0) fail(ErrorCode::invalid_file, "the training files have no point of any class");
  for (auto& [key, own] : holders) {
    const double share = static_cast<double>(own.ends.back()) / total;
    by_code_.push_back(std::move(own));
    // Surveys differ more than their parts do, so for an airborne model no large file swamps the others.
    const double chance = airborne_ ? std::sqrt(share) : std::min(share, common_share);
    chances_.push_back(chance + (chances_.empty() ? 0 : chances_.back()));
  }
}

Sampler::Center Sampler::draw_center(Random& random) const {
  const auto drawn =
      std::ranges::lower_bound(chances_, (1 - random.uniform()) * chances_.back()) - chances_.begin();
  const CodeBlocks& own = by_code_[drawn];
  const auto holder = std::ranges::upper_bound(own.ends, random.below(own.ends.back())) - own.ends.begin();
  const PointCache::Block& block = data_.cache().blocks()[own.blocks[holder]];
  std::vector<float> room;
  const View<const float> records = data_.cache().read(block, room);
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < records.rows; ++row) {
    if (code_of(records, row) == own.code) rows.push_back(row);
  }
  const float* point = records.row(rows[random.below(std::ssize(rows))]);
  return {block.place.file,
          {block.origin[0] + point[0], block.origin[1] + point[1], block.origin[2] + point[2]},
          own.code,
          static_cast<double>(block.size) / std::pow(data_.cache().side(), 2)};
}

Sampler::Center Sampler::center_of(const Square& square) const {
  const PointCache& cache = data_.cache();
  Center center{square.file, {(2 * square.x + 1) * cache.side(), (2 * square.y + 1) * cache.side(), 0}};
  std::vector<double> heights;
  std::vector<float> room;
  for (const int64_t index : cache.blocks_near(square.file, center.position, cache.side() / 2)) {
    const PointCache::Block& block = cache.blocks()[index];
    const View<const float> records = cache.read(block, room);
    for (int64_t row = 0; row < records.rows; ++row) heights.push_back(block.origin[2] + records(row, 2));
  }
  const auto middle = heights.begin() + std::ssize(heights) / 2;
  std::ranges::nth_element(heights, middle);
  center.position[2] = *middle;
  return center;
}

RawSamples Sampler::cut(const Center& center, double radius, const Distortion& distortion, Random& random,
                        const Square* scored) const {
  const PointCache& cache = data_.cache();
  const auto squared_radius = static_cast<float>(radius * radius);
  RawSamples sample{.weights = data_.weights(), .sets = data_.class_sets()};
  const auto classes = static_cast<int32_t>(model_.classes.size());
  std::vector<float> room;
  for (const int64_t index :
       cache.blocks_near(center.file, center.position, radius / distortion.min_scale())) {
    const PointCache::Block& block = cache.blocks()[index];
    const bool has_labels = scored != nullptr ? square_of(block) == *scored : data_.trains_on(block);
    Distortion::Point shift{};
    for (int axis = 0; axis < 3; ++axis)
      shift[axis] = static_cast<float>(block.origin[axis] - center.position[axis]);
    const View<const float> records = cache.read(block, room);
    for (int64_t row = 0; row < records.rows; ++row) {
      const float* record = records.row(row);
      Distortion::Point point =
          distortion.moved({record[0] + shift[0], record[1] + shift[1], record[2] + shift[2]});
      const float squared_distance =
          point[0] * point[0] + point[1] * point[1] + (spheres_ ? point[2] * point[2] : 0);
      if (!(squared_distance < squared_radius)) continue;
      const int32_t label = data_.label_of(code_of(records, row));
      // The centre is never thinned away, so that no sample is empty.
      if (random.uniform() >= distortion.kept(label % classes) && squared_distance > 1e-8F * squared_radius)
        continue;
      point = distortion.disturbed(point, random);
      sample.points.insert(sample.points.end(), point.begin(), point.end());
      sample.features.insert(sample.features.end(), record + PointCache::first_feature,
                             record + records.cols);
      sample.labels.push_back(has_labels ? label : -1);
    }
  }
  return sample;
}

void Sampler::add_buildings(RawSamples& sample, double radius, const Distortion& distortion,
                            Random& random) const {
  const int32_t ground = data_.label_of(ground_code);
  const int32_t building = data_.label_of(building_code);
  if (distortion.has_hall()) {
    raise_hall(view_of(sample.points, 3), sample.labels, ground, building, radius, random);
  } else if (augmentation_.houses > 0 && random.uniform() < augmentation_.houses) {
    settle(sample, ground, building, radius, random);
  }
}

RawSamples Sampler::draw_airborne(Random& random) const {
  if (generates_ && random.uniform() < augmentation_.scenes)
    return generated_sample(data_, model_.input_radius, random);
  const Center center = draw_center(random);
  Augmentation maximum = augmentation_;
  maximum.thinning = std::clamp(center.density / min_density, 1.0, maximum.thinning);
  const bool on_water = center.code == water_code;
  if (on_water) maximum.tilt = maximum.warp = 0;
  const Distortion distortion(maximum, model_, random);
  const double radius = airborne_radius(model_.input_radius, center.density * distortion.kept(-1));
  RawSamples sample = cut(center, radius, distortion, random, nullptr);
  // Water on a slope would teach the wrong thing.
  if (!on_water && maximum.tilt + maximum.warp > 0)
    std::ranges::replace(sample.labels, data_.label_of(water_code), -1);
  if (generates_ && random.uniform() < landform_share) add_landform(sample, data_, radius, random);
  if (!on_water) build_on(sample, [&] { add_buildings(sample, radius, distortion, random); });
  if (generates_ && random.uniform() < power_line_share) add_power_line(sample, data_, radius, random);
  return sample;
}

RawSamples Sampler::draw_one(const Threads& threads, Random& random) const {
  RawSamples sample;
  double height = 0;
  if (airborne_) {
    sample = draw_airborne(random);
    if (generates_) ignore_open_water(sample, data_);
    spoil_features(sample, data_.label_of(ground_code), random);
  } else {
    const Center center = draw_center(random);
    const Distortion distortion(augmentation_, model_, random);
    const double radius = model_.input_radius * (spheres_ ? 1 : distortion.widening());
    sample = cut(center, radius, distortion, random, nullptr);
    add_buildings(sample, radius, distortion, random);
    height = center.position[2];
  }
  if (augmentation_.outliers > 0 && random.uniform() < augmentation_.outliers) {
    const bool asprs = airborne::has_asprs_classes(model_);
    add_outliers(sample, model_.cell, asprs ? data_.label_of(low_noise_code) : -1,
                 asprs ? data_.label_of(ground_code) : -1, random);
  }
  finish(threads, height, sample, random);
  return sample;
}

/// `height` is that of the sample's centre.
void Sampler::finish(const Threads& threads, double height, RawSamples& sample, Random& random) const {
  sample.starts.push_back(std::ssize(sample.labels));
  if (airborne_) {
    airborne::finish_features(threads, view_of(sample.points, 3),
                              view_of(sample.features, airborne::feature_count));
  } else {
    finish_features(height, sample);
  }
  // Left at the origin, the surface through the centre would lie on a border of the cells of every level.
  Distortion::Point off_grid{};
  for (float& shift : off_grid)
    shift = static_cast<float>(std::ldexp(model_.cell * random.uniform(), model_.levels - 1));
  for (size_t i = 0; i < sample.points.size(); ++i) sample.points[i] += off_grid[i % 3];
}

/// Features that follow from the positions follow from the distorted ones.
void Sampler::finish_features(double height, RawSamples& sample) const {
  const View<float> features = view_of(sample.features, std::ssize(model_.features));
  const View<const float> points = view_of(sample.points, 3);
  for (int64_t column = 0; column < features.cols; ++column) {
    const InputFeature& feature = model_.features[column];
    const auto set = [&](const auto& value_of) {
      for (int64_t row = 0; row < features.rows; ++row) {
        features(row, column) = static_cast<float>(value_of(row) * feature.scale + feature.offset);
      }
    };
    if (const int axis = sphere_axis(feature); axis >= 0) {
      set([&](int64_t row) { return points(row, axis); });
    } else if (feature.name == "z") {
      set([&](int64_t row) { return points(row, 2) + height; });
    } else if (feature.name == local_height_name) {
      const std::vector<double> heights = local_heights(points.rows, model_.input_radius, [&](int64_t row) {
        return Position{points(row, 0), points(row, 1), points(row, 2)};
      });
      set([&](int64_t row) { return heights[row]; });
    } else {
      set([&](int64_t row) { return features(row, column); });
    }
  }
  center_features(model_.features, features);
}

std::vector<RawSamples> Sampler::draw(const Threads& threads, int64_t step, int count) const {
  std::vector<RawSamples> samples(count);
  threads.parallel_for(count, 1, [&](Chunk chunk) {
    Random random(Random(Random(seed_).next() + step).next() + chunk.index);
    samples[chunk.index] = draw_one(threads, random);
  });
  if (stacks_) {
    samples[0] = stacked(samples);
    samples.resize(1);
  }
  return samples;
}

RawSamples Sampler::validation(const Threads& threads, const Square& square) const {
  Random fixed(0);
  const Center center = center_of(square);
  RawSamples sample = cut(center, model_.input_radius, {}, fixed, &square);
  finish(threads, center.position[2], sample, fixed);
  return sample;
}

}  // namespace kpconv
