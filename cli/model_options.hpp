#pragma once

/// The options that describe a model's inputs and classes. What is malformed throws `WrongCall`.

#include <map>
#include <string>
#include <vector>

#include <kpconv/model.hpp>
#include <kpconv/scores.hpp>

namespace kpconv::cli {

/// "2=ground,5+3+4,6"
std::vector<ClassGroup> parse_classes(const std::string& text);

/// Gives LAS's names to the classes that have none, if the codes look like those of LAS.
void name_las_classes(std::vector<ClassGroup>& classes);

/// `--map`'s "1=5,3+4=5,9=WORD", where WORD gives -1.
std::map<std::int32_t, std::int32_t> parse_recoding(const std::string& text, const char* word);

/// "1,colour,intensity:0.001"
std::vector<InputFeature> parse_features(const std::string& text);

/// The files that loading this model file, checkpoint or training folder may read.
std::vector<std::filesystem::path> model_files(const std::filesystem::path& model);

}  // namespace kpconv::cli
