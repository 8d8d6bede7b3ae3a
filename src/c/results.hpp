#pragma once

/// Hands statuses, handles and results to a C caller.

#include <memory>
#include <utility>

#include "c/arguments.hpp"

namespace kpconv::c {

/// Records the message for `kpconv_last_error`.
kpconv_status status_of(const std::exception& error) noexcept;

/// Only exceptions are caught: an interpreter that shuts down ends its threads by unwinding them.
template <class Body>
kpconv_status guarded(const Body& body) {
  try {
    body();
    return KPCONV_OK;
  } catch (const std::exception& error) {
    return status_of(error);
  }
}

template <class T>
kpconv_matrix matrix_of(View<const T> view) {
  return {const_cast<T*>(view.data),
          view.rows,
          view.cols,
          view.stride,
          type_code<T>,
          static_cast<kpconv_memory>(view.memory)};
}

/// Owns all that a result points to.
class Storage {
 public:
  template <class T>
  const T& keep(T value) {
    auto kept = std::make_shared<const T>(std::move(value));
    kept_.push_back(kept);
    return *kept;
  }

  const char* text(const std::string& value) { return keep(value).c_str(); }

  template <class T>
  kpconv_matrix matrix(Array<T> array) {
    return matrix_of(keep(std::move(array)).view());
  }

  template <class T>
  kpconv_matrix matrix(std::vector<T> values, int64_t cols = 1) {
    const std::vector<T>& kept = keep(std::move(values));
    return matrix_of(View<const T>(kept.data(), std::ssize(kept) / cols, cols));
  }

  template <class List, class T>
  List list(std::vector<T> values) {
    const std::vector<T>& kept = keep(std::move(values));
    return {kept.data(), std::ssize(kept)};
  }

  template <class List, class Values, class Convert>
  List list(Values&& values, const Convert& convert) {
    std::vector<std::remove_cvref_t<decltype(*List::items)>> items;
    for (auto& value : values) items.push_back(convert(value));
    return list<List>(std::move(items));
  }

  kpconv_strings strings(const std::vector<std::string>& values);
  kpconv_model_info model_info(const ModelInfo& info);
  kpconv_class_group group(const ClassGroup& group);
  kpconv_scores scores(const Scores& scores);
  const kpconv_scores* optional_scores(const std::optional<Scores>& scores);

 private:
  std::vector<std::shared_ptr<const void>> kept_;
};

/// `fill(Storage&)` returns the result's value. `kpconv_free` finds the storage just before that value.
template <class T, class Fill>
kpconv_status give_result(const T** result, const Fill& fill) {
  struct Block {
    Storage* storage;
    T value;
  };
  static_assert(offsetof(Block, value) == sizeof(void*));
  return guarded([&] {
    required(result, "the result") = nullptr;
    auto storage = std::make_unique<Storage>();
    const Block& block = storage->keep(Block{storage.get(), fill(*storage)});
    std::ignore = storage.release();
    *result = &block.value;
  });
}

/// `make()` returns the handle's contents.
template <class Handle, class Make>
kpconv_status give_handle(Handle** handle, const Make& make) {
  return guarded([&] {
    required(handle, "the place for the handle") = nullptr;
    *handle = new Handle{make()};
  });
}

}  // namespace kpconv::c
