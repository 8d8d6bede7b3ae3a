#pragma once

/// Small checkpoints and training folders, written without PyTorch.

#include <map>
#include <string>
#include <vector>

#include "net/graph/network.hpp"
#include "support/files.hpp"

namespace kpconv::test {

template <class T>
std::string raw_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string pickled_text(const std::string& text);

/// A checkpoint in the format of PyTorch before 1.6.
class CheckpointWriter {
 public:
  /// Returns a pickled reference to the storage.
  template <class T>
  std::string add_storage(const std::string& type, const std::vector<T>& values) {
    return add_storage(type, std::ssize(values), raw_bytes(values));
  }

  void add_tensor(const std::string& name, const std::string& storage, int offset,
                  const std::vector<int64_t>& shape, const std::vector<int64_t>& strides);

  /// `other_entries` are pickled keys and values that stand beside "model_state_dict".
  std::string bytes(const std::string& other_entries = "") const;

  std::string pickled_tensors;

 private:
  std::string add_storage(const std::string& type, int64_t count, const std::string& content);

  std::string keys_;
  std::string storages_;
};

/// A training folder for "simple resnetb_strided nearest_upsample unary", to be changed and then written.
struct TrainingFolder {
  explicit TrainingFolder(int64_t features = 1, int64_t logits = 3);

  std::string parameters_text() const;
  std::string checkpoint() const;
  const std::filesystem::path& write() const;

  std::map<std::string, std::string> parameters;
  Tensors tensors;
  TemporaryFolder folder;
};

Tensor sample_tensor(const std::vector<int64_t>& shape);

/// The network of a training folder, checked.
Network imported(const TrainingFolder& training);

/// `text` with its first `from`, which must be there, changed.
std::string replaced(std::string text, const std::string& from, const std::string& to);

}  // namespace kpconv::test
