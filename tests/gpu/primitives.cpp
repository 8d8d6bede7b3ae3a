// What each runtime supplies: sorting, scanning and copying.

#include <algorithm>
#include <numeric>
#include <random>

#include "core/views.hpp"
#include "gpu/gpus.hpp"

namespace kpconv::test {
namespace {

void check_sort(int count, int bits) {
  CAPTURE(count, bits);
  std::mt19937 random(count);
  std::vector<uint32_t> keys(count);
  for (uint32_t& key : keys) key = random();
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int32_t> expected_order = order;
  std::ranges::stable_sort(expected_order, {}, [&](int32_t i) { return keys[i] << (32 - bits); });
  std::vector<uint32_t> expected_keys;
  for (const int32_t i : expected_order) expected_keys.push_back(keys[i]);

  on_every_gpu([&](Context& /*context*/, gpu::GpuBackend& backend) {
    auto device_keys = upload(backend, view_of(keys));
    auto device_order = upload(backend, view_of(order));
    backend.runtime().sort_pairs(device_keys, device_order, bits);
    CHECK((download(backend, device_keys.view()) == expected_keys));
    CHECK((download(backend, device_order.view()) == expected_order));
  });
}

void check_scan(int count) {
  CAPTURE(count);
  std::mt19937 random(count);
  std::vector<int32_t> values(count);
  for (int32_t& value : values) value = static_cast<int32_t>(random() % 100);
  std::vector<int32_t> expected(count);
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);

  on_every_gpu([&](Context& /*context*/, gpu::GpuBackend& backend) {
    auto device_values = upload(backend, view_of(values));
    backend.runtime().exclusive_sum(device_values);
    CHECK((download(backend, device_values.view()) == expected));
  });
}

constexpr int scanned_by_a_block = gpu::block_size * gpu::scan_items;

}  // namespace

TEST_CASE("sort: is stable and reads only the bits asked for") {
  for (const int count : {1, gpu::sort_items + 1}) {
    for (const int bits : {1, 7, 32}) check_sort(count, bits);
  }
  check_sort(gpu::block_size * gpu::sort_items + 1, 6);
}

TEST_CASE("sort: a million keys", "[large]") {
  for (const int bits : {13, 32}) check_sort(1'000'003, bits);
}

TEST_CASE("scan: within and across groups") {
  for (const int count : {1, gpu::scan_items + 1, scanned_by_a_block, scanned_by_a_block + 1})
    check_scan(count);
}

TEST_CASE("scan: three levels of groups", "[large]") {
  check_scan(scanned_by_a_block * scanned_by_a_block + 5);
}

TEST_CASE("copy: any strides on either side leave the gaps alone") {
  constexpr int rows = 5;
  constexpr int cols = 3;
  on_every_gpu([&](Context& context, gpu::GpuBackend& backend) {
    for (int variant = 0; variant < 16; ++variant) {
      const int from_stride = (variant & 1) != 0 ? 7 : cols;
      const int to_stride = (variant & 2) != 0 ? 5 : cols;
      const bool from_device = (variant & 4) != 0;
      const bool to_device = (variant & 8) != 0;
      CAPTURE(from_stride, to_stride, from_device, to_device);
      std::vector<int16_t> source(rows * from_stride);
      std::iota(source.begin(), source.end(), 1000);
      std::vector<int16_t> target(rows * to_stride, -1);
      std::vector<int16_t> expected = target;
      for (int row = 0; row < rows; ++row)
        std::copy_n(&source[row * from_stride], cols, &expected[row * to_stride]);

      auto device_source = upload(backend, view_of(source, from_stride));
      auto device_target = upload(backend, view_of(target, to_stride));
      View<int16_t> from = from_device ? device_source.view() : view_of(source, from_stride);
      View<int16_t> to = to_device ? device_target.view() : view_of(target, to_stride);
      from.cols = to.cols = cols;
      context.copy(from, to);
      CHECK((to_device ? download(backend, device_target.view()) : target) == expected);
    }
  });
}

}  // namespace kpconv::test
