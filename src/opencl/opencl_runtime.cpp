#include "opencl/opencl_runtime.hpp"

#include <algorithm>
#include <vector>

#include "opencl/program.hpp"

namespace kpconv::opencl {
namespace {

using gpu::Arguments;
using gpu::covering;
using gpu::Groups;

cl_mem as_buffer(const void* handle) { return static_cast<cl_mem>(const_cast<void*>(handle)); }

class BufferPool final : public gpu::MemoryPool {
 public:
  BufferPool(cl_device_id device, const std::string& device_id)
      : MemoryPool(device_id, device_property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
        context_(library_program(device).context.get()) {}

 private:
  void* allocate_block(size_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = api().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
        status == CL_OUT_OF_HOST_MEMORY) {
      return nullptr;
    }
    check(status, "allocate a buffer");
    return buffer;
  }

  void free_block(void* block) noexcept override { Release()(as_buffer(block)); }

  cl_context context_;
};

/// A kernel object holds its arguments, so each runtime has its own.
struct NamedKernel {
  NamedKernel(const Program& program, const char* kernel_name)
      : name(kernel_name), handle(program.make_kernel(kernel_name)) {}

  const char* name;
  Owned<cl_kernel> handle;
};

class OpenclRuntime final : public gpu::Runtime {
 public:
  OpenclRuntime(cl_device_id device, const std::string& device_id, const Program& program)
      : Runtime(std::make_shared<BufferPool>(device, device_id)),
        scan_groups_(program, "scan_groups"),
        scan_add_groups_(program, "scan_add_groups"),
        sort_count_(program, "sort_count"),
        sort_move_(program, "sort_move") {
    for (const char* name : gpu::shared_kernel_names) shared_kernels_.emplace_back(program, name);
    cl_int status = CL_SUCCESS;
    queue_.reset(api().clCreateCommandQueue(program.context.get(), device, 0, &status));
    check(status, "make a queue");
  }

  // Arrays that outlive the queue must be complete. An error here has nobody left to hear it.
  ~OpenclRuntime() override { api().clFinish(queue_.get()); }

  void write(const void* host, size_t bytes, void* buffer) override {
    check(api().clEnqueueWriteBuffer(queue_.get(), as_buffer(buffer), CL_TRUE, 0, bytes, host, 0, nullptr,
                                     nullptr),
          "copy to the device");
  }

  void read(const void* buffer, size_t bytes, void* host) override {
    check(api().clEnqueueReadBuffer(queue_.get(), as_buffer(buffer), CL_TRUE, 0, bytes, host, 0, nullptr,
                                    nullptr),
          "copy from the device");
  }

  void copy(const void* from, size_t bytes, void* to) override {
    check(api().clEnqueueCopyBuffer(queue_.get(), as_buffer(from), as_buffer(to), 0, 0, bytes, 0, nullptr,
                                    nullptr),
          "copy on the device");
  }

  void synchronize() override { check(api().clFinish(queue_.get()), "finish its work"); }

  void launch(gpu::Kernel kernel, Groups groups, Arguments arguments) override {
    enqueue(shared_kernels_[static_cast<size_t>(kernel)], groups, arguments);
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    const int64_t count = keys.size();
    const int64_t runs = divide_up(count, gpu::sort_items);
    Array<uint32_t> moved_keys(pool(), count, 1);
    Array<int32_t> moved_values(pool(), count, 1);
    Array<int32_t> places(pool(), gpu::sort_digits, runs);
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
    const Groups groups = covering(divide_up(values.size(), gpu::scan_items));
    Array<int32_t> totals(pool(), groups.count, 1);
    enqueue(scan_groups_, groups, Arguments(values, values.size(), totals));
    if (groups.count == 1) return;
    exclusive_sum(totals);
    enqueue(scan_add_groups_, covering(values.size()), Arguments(values, values.size(), totals));
  }

 private:
  void enqueue(const NamedKernel& kernel, Groups groups, Arguments arguments) {
    const auto set_argument = [&](int index, size_t size, const void* value) {
      check(api().clSetKernelArg(kernel.handle.get(), index, size, value), "pass an argument to",
            kernel.name);
    };
    for (int i = 0; i < arguments.count(); ++i) set_argument(i, arguments.size(i), arguments.address(i));
    if (groups.scratch_bytes > 0) set_argument(arguments.count(), groups.scratch_bytes, nullptr);
    const size_t threads = groups.threads;
    const size_t items = groups.count * threads;
    check(api().clEnqueueNDRangeKernel(queue_.get(), kernel.handle.get(), 1, nullptr, &items, &threads, 0,
                                       nullptr, nullptr),
          "launch", kernel.name);
  }

  NamedKernel scan_groups_;
  NamedKernel scan_add_groups_;
  NamedKernel sort_count_;
  NamedKernel sort_move_;
  std::vector<NamedKernel> shared_kernels_;
  Owned<cl_command_queue> queue_;
};

}  // namespace

std::unique_ptr<gpu::Runtime> open_runtime(cl_device_id device, const std::string& device_id) {
  return std::make_unique<OpenclRuntime>(device, device_id, library_program(device));
}

}  // namespace kpconv::opencl
