#include "model_files/samples.hpp"

#include "net/graph/validation.hpp"
#include "net/import/import.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

std::string pickled_integer(int64_t value) { return "\x8a\x08" + raw_bytes<int64_t>({value}); }

std::string pickled_tuple(const std::vector<int64_t>& values) {
  std::string pickled = "(";
  for (const int64_t value : values) pickled += pickled_integer(value);
  return pickled + "t";
}

std::string whole_pickle(const std::string& body) { return "\x80\x02" + body + "."; }

}  // namespace

std::string pickled_text(const std::string& text) {
  return "X" + raw_bytes<uint32_t>({static_cast<uint32_t>(text.size())}) + text;
}

std::string CheckpointWriter::add_storage(const std::string& type, int64_t count,
                                          const std::string& content) {
  const std::string key = pickled_text(std::to_string(storages_.size()));
  keys_ += key;
  storages_ += raw_bytes<int64_t>({count}) + content;
  return "(" + pickled_text("storage") + "ctorch\n" + type + "\n" + key + pickled_text("cuda:0") +
         pickled_integer(count) + "NtQ";
}

void CheckpointWriter::add_tensor(const std::string& name, const std::string& storage, int offset,
                                  const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  pickled_tensors += pickled_text(name) + "ctorch._utils\n_rebuild_tensor_v2\n(" + storage +
                     pickled_integer(offset) + pickled_tuple(shape) + pickled_tuple(strides) + "\x89}tR";
}

std::string CheckpointWriter::bytes(const std::string& other_entries) const {
  return whole_pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") +
         whole_pickle(pickled_integer(1001)) + whole_pickle("}" + pickled_text("little_endian") + "\x88s") +
         whole_pickle("}(" + other_entries + pickled_text("model_state_dict") +
                      "ccollections\nOrderedDict\n)R(" + pickled_tensors + "uu") +
         whole_pickle("](" + keys_ + "e") + storages_;
}

Tensor sample_tensor(const std::vector<int64_t>& shape) {
  Tensor tensor{shape, {}};
  for (int64_t i = 0; i < element_count(shape); ++i)
    tensor.values.push_back(static_cast<float>(i % 7 + 1) / 9);
  return tensor;
}

TrainingFolder::TrainingFolder(int64_t features, int64_t logits)
    : parameters{{"dataset", "Mine"},
                 {"dataset_task", "cloud_segmentation"},
                 {"architecture", "simple resnetb_strided nearest_upsample unary"},
                 {"in_points_dim", "3"},
                 {"in_features_dim", std::to_string(features)},
                 {"in_radius", "2.0"},
                 {"first_subsampling_dl", "0.25"},
                 {"conv_radius", "2.5"},
                 {"KP_extent", "1.5"},
                 {"KP_influence", "gaussian"},
                 {"aggregation_mode", "closest"},
                 {"class_w", ""}} {
  const std::map<std::string, std::vector<int64_t>> shapes = {
      {"encoder_blocks.0.KPConv.weights", {2, features, 4}},
      {"encoder_blocks.0.KPConv.kernel_points", {2, 3}},
      {"encoder_blocks.0.batch_norm.batch_norm.weight", {4}},
      {"encoder_blocks.0.batch_norm.batch_norm.bias", {4}},
      {"encoder_blocks.0.batch_norm.batch_norm.running_mean", {4}},
      {"encoder_blocks.0.batch_norm.batch_norm.running_var", {4}},
      {"encoder_blocks.1.unary1.mlp.weight", {2, 4}},
      {"encoder_blocks.1.unary1.batch_norm.bias", {2}},
      {"encoder_blocks.1.KPConv.weights", {2, 2, 2}},
      {"encoder_blocks.1.KPConv.kernel_points", {2, 3}},
      {"encoder_blocks.1.batch_norm_conv.bias", {2}},
      {"encoder_blocks.1.unary2.mlp.weight", {8, 2}},
      {"encoder_blocks.1.unary2.batch_norm.bias", {8}},
      {"encoder_blocks.1.unary_shortcut.mlp.weight", {8, 4}},
      {"encoder_blocks.1.unary_shortcut.batch_norm.bias", {8}},
      {"decoder_blocks.1.mlp.weight", {5, 12}},
      {"decoder_blocks.1.batch_norm.bias", {5}},
      {"head_mlp.mlp.weight", {6, 5}},
      {"head_mlp.batch_norm.bias", {6}},
      {"head_softmax.mlp.weight", {logits, 6}},
      {"head_softmax.batch_norm.bias", {logits}}};
  for (const auto& [name, shape] : shapes) tensors[name] = sample_tensor(shape);
}

std::string TrainingFolder::parameters_text() const {
  std::string text;
  for (const auto& [key, value] : parameters) text += key + " = " + value + "\n\n# A comment = no setting\n";
  return text;
}

std::string TrainingFolder::checkpoint() const {
  CheckpointWriter writer;
  for (const auto& [name, tensor] : tensors) {
    std::vector<int64_t> strides(tensor.shape.size(), 1);
    for (size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * tensor.shape[axis];
    writer.add_tensor(name, writer.add_storage("FloatStorage", tensor.values), 0, tensor.shape, strides);
  }
  return writer.bytes();
}

const std::filesystem::path& TrainingFolder::write() const {
  std::filesystem::create_directory(folder / "checkpoints");
  write_file(folder / "parameters.txt", parameters_text());
  write_file(folder / "checkpoints/current_chkp.tar", checkpoint());
  return folder.path();
}

Network imported(const TrainingFolder& training) {
  Network network = import_network(training.write(), {});
  complete_network(network);
  return network;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const size_t position = text.find(from);
  REQUIRE(position != std::string::npos);
  return text.replace(position, from.size(), to);
}

}  // namespace kpconv::test
