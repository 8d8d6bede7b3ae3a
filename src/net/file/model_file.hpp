#pragma once

/// The model file. docs/models.md defines the format, and every file once written must keep opening.

#include <filesystem>

#include "net/file/safetensors.hpp"

namespace kpconv {

/// What a training checkpoint keeps beside its model. Whoever wants only the model passes over it.
struct Appendix {
  Metadata metadata;
  std::map<std::string, Tensor> tensors;
};

/// The network is complete.
Network read_model_file(const std::filesystem::path& path, Appendix* appendix = nullptr);

/// `complete_network` for one that came from `path`, so that what does not fit throws `invalid_file`.
Network completed(Network network, const std::filesystem::path& path);

/// Together, these tell networks apart. Checkpoints hold the digest, so it must never change.
std::string description_of(const Network& network);
uint64_t weights_digest(const Network& network);

void write_model_file(const Network& network, const std::filesystem::path& path,
                      const Appendix& appendix = {});

}  // namespace kpconv
