#include "net/import/checkpoint.hpp"

#include <cmath>
#include <random>

#include "model_files/samples.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

Tensors read_bytes(const std::string& bytes) {
  const TemporaryFolder folder;
  write_file(folder / "saved.tar", bytes);
  return read_checkpoint(folder / "saved.tar");
}

/// One tensor "t" on the storage 0, 1, 2, 3, 4, 5.
CheckpointWriter view_of_six(int offset, const std::vector<int64_t>& shape,
                             const std::vector<int64_t>& strides) {
  CheckpointWriter writer;
  writer.add_tensor("t", writer.add_storage<float>("FloatStorage", {0, 1, 2, 3, 4, 5}), offset, shape,
                    strides);
  return writer;
}

template <class T>
std::vector<float> read_as(const std::string& type, const std::vector<T>& values) {
  CheckpointWriter writer;
  writer.add_tensor("t", writer.add_storage(type, values), 0, {std::ssize(values)}, {1});
  return read_bytes(writer.bytes()).at("t").values;
}

TEST_CASE("tensors follow their offsets and strides") {
  const auto values = [](const CheckpointWriter& writer) {
    return read_bytes(writer.bytes()).at("t").values;
  };
  CHECK(values(view_of_six(0, {3, 2}, {1, 3})) == std::vector<float>{0, 3, 1, 4, 2, 5});
  CHECK(values(view_of_six(1, {2, 1, 2}, {3, 99, 1})) == std::vector<float>{1, 2, 4, 5});
  CHECK(values(view_of_six(4, {2, 2}, {0, 1})) == std::vector<float>{4, 5, 4, 5});
  CHECK(values(view_of_six(5, {}, {})) == std::vector<float>{5});
}

TEST_CASE("a tensor that leaves its storage is refused") {
  for (const CheckpointWriter& writer :
       {view_of_six(1, {6}, {1}), view_of_six(6, {}, {}), view_of_six(-1, {2}, {1}),
        view_of_six(3, {2}, {-1}), view_of_six(0, {2, 3}, {1}), view_of_six(0, {5}, {int64_t{1} << 62}),
        view_of_six(0, {-2}, {1})}) {
    check_error(ErrorCode::invalid_file, {"saved.tar", "'t'", "outside its storage"},
                [&] { read_bytes(writer.bytes()); });
  }
  check_error(ErrorCode::invalid_file, {"far more data"}, [] {
    read_bytes(view_of_six(0, {1 << 20, 1 << 20}, {0, 0}).bytes());
  });
}

TEST_CASE("storages of other precisions become floats") {
  CHECK(read_as<double>("DoubleStorage", {0.1, -2}) == std::vector<float>{0.1f, -2});
  CHECK(read_as<uint16_t>("HalfStorage", {0x3c00, 0xc100, 0x7bff, 0x0001, 0}) ==
        std::vector<float>{1, -2.5f, 65504, 0x1p-24f, 0});
  CHECK(!std::isfinite(read_as<uint16_t>("HalfStorage", {0x7c00})[0]));
  CHECK(read_as<uint16_t>("BFloat16Storage", {0x3f80, 0xc020}) == std::vector<float>{1, -2.5f});
  check_error(ErrorCode::unsupported, {"ComplexFloatStorage"},
              [] { read_as<double>("ComplexFloatStorage", {1}); });
}

TEST_CASE("a pickle's calls are never made") {
  const TemporaryFolder folder;
  const std::string call = "cos\nsystem\n" + pickled_text("touch " + (folder / "ran").string()) + "\x85R";
  CheckpointWriter writer = view_of_six(0, {6}, {1});
  CHECK(read_bytes(writer.bytes(pickled_text("epoch") + call)).at("t").values.size() == 6);
  writer.pickled_tensors += pickled_text("sneaky") + call;
  check_error(ErrorCode::invalid_file, {"'sneaky' is not a plain tensor"},
              [&] { read_bytes(writer.bytes()); });
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("deep, cyclic and endless pickles exhaust nothing") {
  const CheckpointWriter writer = view_of_six(0, {6}, {1});
  const auto with_entry = [&](const std::string& value) {
    return read_bytes(writer.bytes(pickled_text("x") + value));
  };
  CHECK(with_entry("N" + std::string(500'000, '\x85')).size() == 1);
  CHECK(with_entry("]q\x01h\x01" + std::string("a")).size() == 1);
  check_error(ErrorCode::invalid_file, {"steps"}, [&] { with_entry(std::string(5'000'000, '(')); });
  check_error(ErrorCode::invalid_file, {"cut short"}, [&] { with_entry("X\xff\xff\xff\xff"); });
  check_error(ErrorCode::invalid_file, {"damaged"}, [&] { with_entry("h\x07"); });
  check_error(ErrorCode::invalid_file, {"opcode 0xff"}, [&] { with_entry("\xff"); });
}

TEST_CASE("a checkpoint that is cut anywhere is refused") {
  const std::string whole = view_of_six(0, {6}, {1}).bytes();
  for (size_t size = 0; size < whole.size(); ++size) {
    check_error(ErrorCode::invalid_file, {"saved.tar"}, [&] { read_bytes(whole.substr(0, size)); });
  }
}

TEST_CASE("a damaged zip checkpoint is refused") {
  const std::string whole = read_file(golden_file("networks/closest/checkpoints/current_chkp.tar"));
  const Tensor weights = read_bytes(whole).at("decoder_blocks.1.mlp.weight");
  CHECK(weights.shape == std::vector<int64_t>{16, 40});
  check_error(ErrorCode::invalid_file, {"cut short"}, [&] { read_bytes(whole.substr(0, whole.size() / 2)); });
  const std::string stored = raw_bytes(weights.values);
  check_error(ErrorCode::invalid_file, {"damaged", "CRC"},
              [&] { read_bytes(replaced(whole, stored, std::string(stored.size(), '\0'))); });
}

TEST_CASE("a checkpoint without the model's tensors says so") {
  check_error(ErrorCode::invalid_file, {"no tensors under 'model_state_dict'"}, [] {
    read_bytes(replaced(view_of_six(0, {6}, {1}).bytes(), "model_state_dict", "other_state_dict"));
  });
}

TEST_CASE("random damage to a checkpoint gives a model or a clean error") {
  const TrainingFolder training;
  const std::filesystem::path file = training.write() / "checkpoints/current_chkp.tar";
  const std::string whole = read_file(file);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    write_file(file, damaged);
    try {
      Model::load(file);
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
}

}  // namespace
}  // namespace kpconv::test
