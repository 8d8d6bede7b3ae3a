#include "opencl/opencl_runtime.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "gpu/sub_launches.hpp"
#include "opencl/opencl_staging.hpp"
#include "opencl/program.hpp"

namespace kpconv::opencl {
namespace {

using gpu::Arguments;
using gpu::covering;
using gpu::LaunchConfig;

/// A GPU's arithmetic lanes, at the least. OpenCL cannot tell which drive a display, so all count as watched.
std::optional<int64_t> watched_lanes(cl_device_id device) {
  if ((device_property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) == 0)
    return std::nullopt;
  constexpr cl_uint amd = 0x1002;
  constexpr cl_uint nvidia = 0x10de;
  const auto vendor = device_property<cl_uint>(device, CL_DEVICE_VENDOR_ID);
  const int64_t lanes_per_unit = vendor == amd || vendor == nvidia ? 64 : 8;
  return lanes_per_unit * device_property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
}

class BufferPool final : public gpu::MemoryPool {
 public:
  BufferPool(cl_device_id device, const std::string& device_id)
      : MemoryPool(device_id, device_property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                   device_property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
        context_(library_program(device).context.get()) {}

 private:
  void* allocate_block(size_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = api().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    return allocated(status) ? buffer : nullptr;
  }

  void free_block(void* block) noexcept override { Release()(as_buffer(block)); }

  cl_context context_;
};

/// A kernel object holds its arguments, so each runtime has its own.
struct NamedKernel {
  /// Throws if the kernel, as this driver has built it, does not fit the device.
  NamedKernel(const Program& program, cl_device_id device, const char* kernel_name)
      : name(kernel_name),
        handle(program.make_kernel(kernel_name)),
        local_bytes_(property<cl_ulong>(device, CL_KERNEL_LOCAL_MEM_SIZE)),
        device_local_bytes_(device_property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)) {
    const size_t needed = property<std::array<size_t, 3>>(device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)[0];
    const auto allowed = property<size_t>(device, CL_KERNEL_WORK_GROUP_SIZE);
    if (needed > allowed) refuse("work-groups of", needed, "items", allowed);
    require_scratch(0);
  }

  void require_scratch(size_t bytes) const {
    if (local_bytes_ + bytes > device_local_bytes_) {
      refuse("local memory of", local_bytes_ + bytes, "bytes", device_local_bytes_);
    }
  }

  const char* name;
  Owned<cl_kernel> handle;

 private:
  template <class T>
  T property(cl_device_id device, cl_kernel_work_group_info which) const {
    T value{};
    check(api().clGetKernelWorkGroupInfo(handle.get(), device, which, sizeof(T), &value, nullptr),
          "describe the kernel", name);
    return value;
  }

  [[noreturn]] void refuse(const char* what, uint64_t needed, const char* unit, uint64_t allowed) const {
    fail(ErrorCode::device_unavailable,
         "the kernel {} needs {} {} {}, and the device allows it {}; install a newer OpenCL driver, or use "
         "another device",
         name, what, needed, unit, allowed);
  }

  cl_ulong local_bytes_;
  cl_ulong device_local_bytes_;
};

/// The kernels of each `Part`.
constexpr std::array<std::span<const char* const>, 3> part_names{
    gpu::base_kernel_names, gpu::variant_kernel_names, gpu::training_kernel_names};

class OpenclRuntime final : public gpu::Runtime {
 public:
  OpenclRuntime(cl_device_id device, const std::string& device_id, const Program& program)
      : Runtime(std::make_shared<BufferPool>(device, device_id)),
        device_(device),
        scan_blocks_(program, device, "scan_blocks"),
        scan_add_blocks_(program, device, "scan_add_blocks"),
        sort_count_(program, device, "sort_count"),
        sort_move_(program, device, "sort_move"),
        watched_lanes_(watched_lanes(device)),
        queue_(program.context.get(), device, pool()),
        staging_(program.context.get(), device, queue_, !pool().reusing()) {
    load(Part::base);
  }

  void write(const void* host, size_t bytes, void* buffer) override { staging_.write(host, bytes, buffer); }
  void read(const void* buffer, size_t bytes, void* host) override { staging_.read(buffer, bytes, host); }
  void synchronize() override { staging_.synchronize(); }

  void copy(const void* from, size_t bytes, void* to) override {
    queue_.submit("copy on the device", {}, [&](cl_command_queue queue) {
      return api().clEnqueueCopyBuffer(queue, as_buffer(from), as_buffer(to), 0, 0, bytes, 0, nullptr,
                                       nullptr);
    });
  }

  void launch(gpu::Kernel kernel, LaunchConfig config, Arguments arguments) override {
    auto index = static_cast<size_t>(kernel);
    size_t part = 0;
    while (index >= part_names.at(part).size()) index -= part_names[part++].size();
    enqueue(load(static_cast<Part>(part))[index], config, arguments);
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    const int64_t count = keys.size();
    const int64_t runs = divide_up(count, gpu::sort_items);
    auto moved_keys = allocate<uint32_t>(count);
    auto moved_values = allocate<int32_t>(count);
    auto places = allocate<int32_t>(gpu::sort_digits, runs);
    for (int shift = 0; shift < bits; shift += gpu::sort_digit_bits) {
      const uint32_t mask = (1U << std::min<int>(bits - shift, gpu::sort_digit_bits)) - 1;
      enqueue(sort_count_, covering(runs), Arguments(keys, count, shift, mask, runs, places));
      exclusive_sum(places);
      enqueue(sort_move_, covering(runs),
              Arguments(keys, values, count, shift, mask, runs, places, moved_keys, moved_values));
      std::swap(keys, moved_keys);
      std::swap(values, moved_values);
    }
  }

  void exclusive_sum(Array<int32_t>& values) override {
    const LaunchConfig config = covering(divide_up(values.size(), gpu::scan_items));
    auto totals = allocate<int32_t>(config.blocks);
    enqueue(scan_blocks_, config, Arguments(values, values.size(), totals));
    if (config.blocks == 1) return;
    exclusive_sum(totals);
    enqueue(scan_add_blocks_, covering(values.size()), Arguments(values, values.size(), totals));
  }

 private:
  gpu::MemoryPool& pool() const { return static_cast<gpu::MemoryPool&>(*memory()); }

  const std::vector<NamedKernel>& load(Part part) {
    std::vector<NamedKernel>& kernels = shared_kernels_[static_cast<size_t>(part)];
    if (!kernels.empty()) return kernels;
    const Program& program = library_program(device_, part);
    std::vector<NamedKernel> all;
    for (const char* name : part_names[static_cast<size_t>(part)]) all.emplace_back(program, device_, name);
    return kernels = std::move(all);
  }

  void enqueue(const NamedKernel& kernel, LaunchConfig config, Arguments arguments) {
    kernel.require_scratch(config.scratch_bytes);
    const auto set_argument = [&](int index, size_t size, const void* value) {
      check(api().clSetKernelArg(kernel.handle.get(), index, size, value), "pass an argument to",
            kernel.name);
    };
    for (int i = 0; i < arguments.count(); ++i) set_argument(i, arguments.size(i), arguments.address(i));
    if (config.scratch_bytes > 0) set_argument(arguments.count(), config.scratch_bytes, nullptr);

    const auto run = [&](size_t first_block, size_t block_count) {
      const size_t threads = config.threads;
      const size_t first_item = first_block * threads;
      const size_t items = block_count * threads;
      queue_.submit("launch", kernel.name, [&](cl_command_queue queue) {
        return api().clEnqueueNDRangeKernel(queue, kernel.handle.get(), 1, &first_item, &items, &threads, 0,
                                            nullptr, nullptr);
      });
    };
    if (!watched_lanes_) return run(0, config.blocks);
    const gpu::SubLaunches parts(config, *watched_lanes_);
    for (int64_t part = 0; part < parts.count(); ++part) run(parts.start(part), parts.size(part));
  }

  cl_device_id device_;
  NamedKernel scan_blocks_;
  NamedKernel scan_add_blocks_;
  NamedKernel sort_count_;
  NamedKernel sort_move_;
  std::array<std::vector<NamedKernel>, part_names.size()> shared_kernels_;
  std::optional<int64_t> watched_lanes_;
  Queue queue_;
  OpenclStaging
      staging_;  ///< Its destructor waits for the queue, which completes the arrays that outlive it.
};

}  // namespace

std::unique_ptr<gpu::Runtime> open_runtime(cl_device_id device, const std::string& device_id) {
  return std::make_unique<OpenclRuntime>(device, device_id, library_program(device));
}

}  // namespace kpconv::opencl
