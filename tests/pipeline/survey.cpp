#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <set>
#include <thread>

#include <kpconv/survey.hpp>

#include "core/random.hpp"
#include "label/buffers/scratch_store.hpp"
#include "label/tiles/tiles.hpp"
#include "operators/matrices.hpp"
#include "pipeline/sign_model.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "survey/records.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;
using Codes = std::vector<int32_t>;

Cloud with_intensity(const Doubles& points) {
  Cloud cloud(view(points));
  std::vector<double> intensity;
  for (const auto& point : points.rowwise()) intensity.push_back(std::sin(point.x() * point.y()));
  cloud.set_field("intensity", intensity);
  return cloud;
}

/// The points as a survey of 3 × 3 files.
struct CutSurvey {
  CutSurvey(Context& context, const Doubles& points) {
    for (int row = 0; row < points.rows(); ++row)
      rows[3 * static_cast<int>(points(row, 0) / 20 + 1.5) + static_cast<int>(points(row, 1) / 20 + 1.5)]
          .push_back(row);
    fs::create_directory(folder / "in");
    for (size_t file = 0; file < rows.size(); ++file)
      with_intensity(points(rows[file], Eigen::all))
          .write(context, folder / ("in/" + std::to_string(file) + ".ply"));
    survey = plan_survey({folder / "in"}, folder / "out");
  }

  Codes labels(Context& context) const {
    Codes all;
    for (size_t file = 0; file < rows.size(); ++file) {
      const Codes found = labels_of(Cloud::read(context, survey.files[file].output));
      all.resize(std::max<size_t>(all.size(), rows[file].back() + 1));
      for (size_t i = 0; i < found.size(); ++i) all[rows[file][i]] = found[i];
    }
    return all;
  }

  TemporaryFolder folder;
  std::array<std::vector<int>, 9> rows;
  Survey survey;
};

/// Rough ground of 60 × 60 m, across the corner of four squares.
Doubles ground(int64_t count) {
  return random_floats(count, 3, 29.9F, 1).cast<double>() * Eigen::Vector3d(1, 1, 0.1).asDiagonal();
}

}  // namespace

TEST_CASE("survey: files get the labels of their points as one cloud, whatever the model reads") {
  Context context("cpu");
  const Doubles points = ground(9000);
  const CutSurvey cut(context, points);
  const TemporaryFolder folder;
  sign_model("1", false).save(folder / "sign");
  const std::vector<std::pair<std::string, Model>> models{
      {"neighbours", Model::load()},
      {"a field", Model::load(folder / "sign", {.features = {{"intensity", 2, 0.5}}})},
      {"local heights", Model::load(folder / "sign", {.features = {{"local_height", 1, -3}}})},
      {"spheres", sign_model("z", true)},
      {"the place in a sphere", sign_model("sphere_x", false)}};
  for (const auto& [reads, model] : models) {
    for (const int votes : {1, 2}) {
      CAPTURE(reads, votes);
      const Codes whole = model.segment(context, with_intensity(points), {.votes = votes});
      segment_files(context, model, cut.survey, {.segment = {.votes = votes}});
      const Codes found = cut.labels(context);
      CHECK(std::set(whole.begin(), whole.end()).size() > 1);
      // The order of the points in a sum may turn a tie.
      CHECK(std::inner_product(whole.begin(), whole.end(), found.begin(), 0, std::plus(),
                               std::not_equal_to()) <= 2);
    }
  }
}

TEST_CASE("survey: threads that read and write beside the network change no byte and make no call back") {
  const tbb::global_control whatever_the_cores(tbb::global_control::max_allowed_parallelism, 16);
  Context one(ContextOptions{.device = "cpu", .threads = 1});
  CutSurvey cut(one, ground(9000));
  const Model model = Model::load();
  write_file(cut.survey.files[4].input, read_file(cut.survey.files[4].input).substr(0, 2000));
  const auto outputs = [&] {
    std::vector<std::string> all;
    for (const SurveyFile& file : cut.survey.files)
      all.push_back(fs::exists(file.output) ? read_file(file.output) : "");
    fs::remove_all(cut.folder / "out");
    return all;
  };
  segment_files(one, model, cut.survey);
  const std::vector<std::string> expected = outputs();
  REQUIRE(std::ranges::count(expected, "") == 1);

  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> elsewhere{0};
  const auto note = [&] { elsewhere += std::this_thread::get_id() == caller ? 0 : 1; };
  for (const int threads : {2, 4, 16}) {
    for (const size_t last : {9, 1}) {
      CAPTURE(threads, last);
      std::set<fs::path> reported;
      Context context(
          ContextOptions{.device = "cpu",
                         .threads = threads,
                         .on_warning = [&](const std::string&) { note(); },
                         .on_progress = [&](int64_t, int64_t) { return note(), reported.size() < last; }});
      const auto on_file = [&](const FileReport& report) {
        note();
        if (!report.error) reported.insert(report.file.output);
      };
      const auto job = [&] { segment_files(context, model, cut.survey, {.on_file = on_file}); };
      last == 1 ? check_error(ErrorCode::cancelled, {"cancelled"}, job) : job();
      const std::vector<std::string> found = outputs();
      // What a cancelled job leaves is whole, and was reported.
      for (size_t file = 0; file < found.size(); ++file)
        CHECK(found[file] ==
              (last == 9 || reported.contains(cut.survey.files[file].output) ? expected[file] : ""));
    }
  }
  CHECK(elsewhere == 0);

  // What a callback throws is not lost among the threads that it stops.
  for (int calls = 0; calls < 8; ++calls) {
    int left = calls;
    Context context(ContextOptions{.device = "cpu", .threads = 4, .on_progress = [&](int64_t done, int64_t) {
                                     return done == 0 || left-- > 0 ? true : throw std::domain_error("own");
                                   }});
    CHECK_THROWS_AS(segment_files(context, model, cut.survey), std::domain_error);
    outputs();
  }
}

TEST_CASE("survey: parts do each file once, with the labels of the whole job") {
  Context context("cpu");
  const CutSurvey cut(context, ground(9000));
  const Model model = Model::load();
  segment_files(context, model, cut.survey);
  const Codes whole = cut.labels(context);
  for (const int parts : {2, 12}) {
    fs::remove_all(cut.folder / "out");
    std::multiset<fs::path> done;
    for (int part = parts - 1; part >= 0; --part) {
      for (const FileReport& report :
           segment_files(context, model, cut.survey, {.part = part, .parts = parts})) {
        CHECK(report.status == FileStatus::labelled);
        done.insert(report.file.input);
      }
    }
    CHECK(done.size() == 9);
    CHECK(cut.labels(context) == whole);
  }
  check_error(ErrorCode::invalid_argument, {"part 2 of 2"},
              [&] { segment_files(context, model, cut.survey, {.part = 2, .parts = 2}); });
}

TEST_CASE("survey: progress rises to the points, and a cancelled job resumes") {
  std::vector<int64_t> reports;
  int files = 0;
  int max_files = 4;
  Context context(ContextOptions{.device = "cpu", .on_progress = [&](int64_t done, int64_t total) {
                                   if (total > 0) reports.push_back(total - done);
                                   return files < max_files;
                                 }});
  const CutSurvey cut(context, ground(900));
  const SurveyOptions options{.on_file = [&](const FileReport&) { ++files; }};
  check_error(ErrorCode::cancelled, {"cancelled"},
              [&] { segment_files(context, Model::load(), cut.survey, options); });
  CHECK(reports.front() == 900);
  reports.clear();
  max_files = 100;
  const std::vector<FileReport> resumed = segment_files(context, Model::load(), cut.survey, options);
  CHECK(std::ranges::count(resumed, FileStatus::up_to_date, &FileReport::status) == 4);
  CHECK(std::ranges::count(resumed, FileStatus::labelled, &FileReport::status) == 5);
  CHECK(std::ranges::is_sorted(reports, std::greater()));
  CHECK(reports.front() < 900);
  CHECK(reports.back() == 0);
}

TEST_CASE("survey: an input that changes meanwhile is not written") {
  const TemporaryFolder folder;
  Context plain("cpu");
  const Doubles points = ground(900);
  Cloud(view(points)).write(plain, folder / "in.ply");
  Context context(ContextOptions{.device = "cpu", .on_progress = [&](int64_t done, int64_t) {
                                   if (done > 0) Cloud(view(ground(800))).write(plain, folder / "in.ply");
                                   return true;
                                 }});
  const FileReport report =
      segment_files(context, Model::load(), plan_survey({folder / "in.ply"}, folder / "out.ply")).at(0);
  CHECK(report.status == FileStatus::failed);
  CHECK(std::string(report.error ? report.error->what() : "").find("changed") != std::string::npos);
  CHECK(!fs::exists(folder / "out.ply"));
}

TEST_CASE("survey: a square with too many points is split, and a crowded one thinned", "[large]") {
  Context context("cpu");
  const TemporaryFolder folder;
  const double reach = GENERATE(100, 0.3);
  Doubles points =
      (random_floats(SquareGrid().max_points + 1000, 3, 1, 1).cast<double>().array() + 1.001) * reach;
  // Each cell of 0.25 lies on one side of 0, and the model gives the side.
  points.col(2) = points.col(2).unaryExpr([&](double z) { return z > reach ? 1.1 : -1.1; });
  Cloud(view(points)).write(context, folder / "in.ply");
  const FileReport report =
      segment_files(context, sign_model("z", false), plan_survey({folder / "in.ply"}, folder / "out.ply"))
          .at(0);
  CHECK(report.unlabelled == 0);
  Codes expected;
  for (const double z : points.col(2)) expected.push_back(z > 0 ? 2 : 1);
  CHECK((labels_of(Cloud::read(context, folder / "out.ply")) == expected));
}

TEST_CASE("survey: rivals get groups of their own, and neighbours follow each other") {
  const std::vector<Box> boxes{
      {{0, 0}, {90, 90}}, {{900, 0}, {990, 90}}, {{50, 0}, {140, 90}}, {{5, 5}, {20, 20}}, {}};
  const auto lay_out = [&](Joining joining) {
    return survey::lay_out(boxes, joining, [](int file, int other) { return file == 3 && other == 0; });
  };
  const survey::Layout layout = lay_out(Joining::adjacent);
  CHECK(layout.groups == std::vector{0, 0, 0, 1, 2});
  CHECK(layout.order == std::vector{0, 2, 1, 3, 4});
  CHECK(layout.stacked == std::vector<std::pair<int, int>>{{3, 0}});
  CHECK(lay_out(Joining::all).groups == std::vector{0, 0, 0, 0, 1});
  CHECK(lay_out(Joining::none).groups == std::vector{0, 1, 2, 3, 4});
}

TEST_CASE("survey: a kill just before or after an output appears leaves a true record") {
  const TemporaryFolder folder;
  const survey::Records records(folder / "records");
  const FileReport report{.file = {"in", folder / "out"}, .points = 7, .labelled = {{2, 7}}};
  if (GENERATE(false, true)) write_file(folder / "out", "older");
  const bool appears = GENERATE(false, true);
  CHECK_THROWS(records.keep("key", report, [&] {
    if (appears) write_file(folder / "out", "labelled");
    throw std::runtime_error("killed");
  }));
  CHECK(records.report(report.file, "key").value_or(FileReport()).labelled.size() == (appears ? 1U : 0U));
  CHECK(!records.report(report.file, "another key"));
}

TEST_CASE("survey: the shelf gives back what was put, and uses its room again") {
  const TemporaryFolder folder;
  survey::ScratchStore scratch(folder / "", 1000);
  Random random(1);
  std::vector<std::pair<std::vector<std::byte>, survey::ScratchStore::Item>> items;
  for (int step = 0; step < 5000; ++step) {
    std::vector<std::byte> bytes(random.below(500));
    for (std::byte& value : bytes) value = static_cast<std::byte>(random.next());
    items.emplace_back(bytes, scratch.put(bytes));
    if (items.size() < 20) continue;
    const auto item = items.begin() + random.below(std::ssize(items));
    bytes.resize(item->second.size());
    item->second.read(bytes);
    REQUIRE(bytes == item->first);
    items.erase(item);
  }
  CHECK(scratch.file_size() > 0);
  CHECK(scratch.file_size() < 20 * 500 * 2);
  CHECK(fs::is_empty(folder / ""));
}

TEST_CASE("segment: votes average turned passes") {
  Context context("cpu");
  const Doubles points = ground(2000);
  const auto probabilities = [&](const Model& model, int votes) {
    Array<float> found(points.rows(), std::ssize(model.info().classes));
    model.segment(context, view(points), {.votes = votes, .probabilities = found});
    return Floats(as_eigen(found));
  };
  // Over a whole turn, a point lies as often on one side of its sphere's centre as on the other.
  const Model side = sign_model("sphere_x", false);
  CHECK(probabilities(side, 1).maxCoeff() > 0.99);
  CHECK(probabilities(side, 40).maxCoeff() < 0.55);
  const Floats height = probabilities(sign_model("z", false), 3);
  const Eigen::ArrayXd expected = 1 / (1 + (-2 * points.col(2).array()).exp());
  CHECK((height.col(1).cast<double>().array() - expected).abs().mean() < 1e-3);
  Array<float> narrow(points.rows(), 1);
  check_error(ErrorCode::invalid_argument, {"probabilities"},
              [&] { side.segment(context, view(points), {.probabilities = narrow}); });
}

}  // namespace kpconv::test
