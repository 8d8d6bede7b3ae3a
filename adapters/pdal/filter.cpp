/// `filters.kpconv`: `segment_cloud` as a stage of PDAL.

#include <map>
#include <optional>
#include <pdal/Filter.hpp>
#include <pdal/PluginHelper.hpp>
#include <pdal/util/ProgramArgs.hpp>

#include <kpconv/kpconv.hpp>

#include "dimensions.hpp"

namespace kpconv::pdal_stage {

using pdal::Dimension::Id;

class Filter : public pdal::Filter {
 public:
  std::string getName() const override;

 private:
  void addArgs(pdal::ProgramArgs& args) override {
    args.add("model", "A model file or training folder; the default is the bundled airborne model",
             model_path_);
    args.add("device", "auto, cpu, cuda[:N] or opencl[:N]", device_, std::string("auto"));
    args.add("threads", "The most CPU threads; 0 is one for each core", threads_, 0);
    args.add("precision", "standard, fast or half", precision_, std::string("standard"));
    args.add("units", "Replaces the CRS's: m, cm, mm, ft, us-ft or a length in metres; or XY,Z", units_);
    args.add("skip", "Classes that stay and that the network does not see, and 'withheld'; or 'none'", skip_);
    args.add("keep", "Classes that stay, and that the network sees", keep_);
    args.add("only", "Relabel only these classes", only_);
    args.add("map", "Write the model's codes as others: 3+4=5,9=keep", map_);
    args.add("relabel_all", "Also relabel classes that the model cannot give", options_.segment.relabel_all);
    args.add("confidence", "Add the dimension class_confidence", options_.confidence);
    args.add("probabilities", "Add the dimension probability_CODE for each class", options_.probabilities);
    args.add("height", "Add the dimension HeightAboveGround", options_.height);
    args.add("vegetation_heights", "Where low and medium vegetation end, in metres: 0.5,1.5",
             vegetation_heights_);
    args.add("votes", "Average this many passes, each turned by another angle", options_.segment.votes, 1);
    args.add("force", "Label a cloud unlike those that the model was trained on", options_.segment.force);
  }

  void initialize() override try {
    read_rules();
    if (!units_.empty()) given_units_ = parse_units(units_);
    model_ = model_path_.empty() ? Model::load() : Model::load(model_path_);
    for (const ClassInfo& entry : model_->info().classes) {
      const auto recoded = options_.recode.find(entry.code);
      const std::int32_t code = recoded == options_.recode.end() ? entry.code : recoded->second;
      if (code > 255)
        throwError("PDAL's classes end at 255; give the code " + std::to_string(code) +
                   " another with 'map'");
    }
    context_.emplace(context_options());
    log()->get(pdal::LogLevel::Info) << "Device: " << context_->device().id << " (" << context_->device().name
                                     << "): " << context_->device_reason() << '\n';
  } catch (const Error& error) {
    throwError(error.what());
  }

  void addDimensions(pdal::PointLayoutPtr layout) override {
    layout->registerDim(Id::Classification);
    results_ = result_fields(model_.value().info(), options_, *layout);
    for (const std::string& name : results_) layout->registerOrAssignDim(name, pdal::Dimension::Type::Float);
  }

  void ready(pdal::PointTableRef table) override {
    // Only readers of LAS have this flag, and there 7 and 18 are noise whatever the model calls them.
    if (skip_.empty() && table.layout()->hasDim(Id::Withheld)) options_.skip = {7, 18};
    const auto is_old_format = [](const pdal::MetadataNode& node) {
      return node.name() == "dataformat_id" && node.value<int>() < 6;
    };
    has_class_12_ = table.layout()->hasDim(Id::Overlap) && table.metadata().find(is_old_format).valid();
  }

  void filter(pdal::PointView& view) override try {
    Cloud cloud = cloud_of(view, model_.value().info(), results_, has_class_12_);
    cloud.set_crs(view.spatialReference().getWKT(), given_units_);
    const FileReport report = segment_cloud(context_.value(), model_.value(), cloud, options_);
    store_results(cloud, results_, has_class_12_, view);
    for (const auto& [code, points] : report.labelled)
      log()->get(pdal::LogLevel::Info) << "Class " << code << ": " << points << " points\n";
    log()->get(pdal::LogLevel::Info) << report.kept << " points kept their class\n";
  } catch (const Error& error) {
    throwError(in_the_words_of_the_stage(error.what()));
  }

  ContextOptions context_options() const {
    const std::map<std::string, Precision> precisions{
        {"standard", Precision::standard}, {"fast", Precision::fast}, {"half", Precision::half}};
    const auto precision = precisions.find(precision_);
    if (precision == precisions.end())
      throwError("precision: '" + precision_ + "' is not standard, fast or half");
    ContextOptions options;
    options.device = device_;
    options.threads = threads_;
    options.precision = precisions.at(precision_);
    options.on_warning = [this](const std::string& message) {
      log()->get(pdal::LogLevel::Warning) << in_the_words_of_the_stage(message) << '\n';
    };
    return options;
  }

  /// The library names the program's flags.
  static std::string in_the_words_of_the_stage(const std::string& message) {
    return pdal::Utils::replaceAll(pdal::Utils::replaceAll(message, "--force", "--filters.kpconv.force=true"),
                                   "--units ", "--filters.kpconv.units=");
  }

  template <class Number>
  Number number(const std::string& text, const std::string& option) const {
    std::istringstream stream(text);
    Number value{};
    if (!(stream >> value) || !(stream >> std::ws).eof())
      throwError(option + ": '" + text + "' is not a number");
    return value;
  }

  void read_rules() {
    if (!skip_.empty()) {
      options_.skip.emplace();
      options_.skip_withheld = std::count(skip_.begin(), skip_.end(), "withheld") > 0;
      for (const std::string& item : skip_) {
        if (item != "withheld" && item != "none")
          options_.skip->push_back(number<std::int32_t>(item, "skip"));
      }
    }
    for (const std::string& item : keep_) options_.keep.push_back(number<std::int32_t>(item, "keep"));
    for (const std::string& item : only_) options_.only.push_back(number<std::int32_t>(item, "only"));
    for (const std::string& item : map_) {
      const pdal::StringList sides = pdal::Utils::split(item, '=');
      if (sides.size() != 2) throwError("map: '" + item + "' is not CODE=CODE or CODE=keep");
      for (const std::string& code : pdal::Utils::split(sides[0], '+'))
        options_.recode[number<std::int32_t>(code, "map")] =
            sides[1] == "keep" ? -1 : number<std::int32_t>(sides[1], "map");
    }
    if (vegetation_heights_.empty()) return;
    if (vegetation_heights_.size() != 2) throwError("vegetation_heights: give two, such as 0.5,1.5");
    for (size_t index = 0; index < 2; ++index)
      options_.segment.vegetation_heights.at(index) =
          number<double>(vegetation_heights_[index], "vegetation_heights");
  }

  std::string model_path_;
  std::string device_;
  int threads_ = 0;
  std::string precision_;
  std::string units_;
  pdal::StringList skip_;
  pdal::StringList keep_;
  pdal::StringList only_;
  pdal::StringList map_;
  pdal::StringList vegetation_heights_;

  SurveyOptions options_;
  std::optional<Units> given_units_;
  std::optional<Model> model_;
  std::optional<Context> context_;
  std::vector<std::string> results_;
  bool has_class_12_ = false;
};

}  // namespace kpconv::pdal_stage

// PDAL's macro needs its own namespace and a plain name.
namespace pdal {

using KpconvFilter = kpconv::pdal_stage::Filter;

static const PluginInfo info{"filters.kpconv", "Classifies points with a KPConv network.", ""};

CREATE_SHARED_STAGE(KpconvFilter, info)

}  // namespace pdal

std::string kpconv::pdal_stage::Filter::getName() const { return pdal::info.name; }
