#include "net/import/checkpoint.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "core/fail.hpp"
#include "net/import/pickle.hpp"
#include "net/import/zip_archive.hpp"

namespace kpconv {
namespace {

using Kind = PickleValue::Kind;

constexpr std::string_view zip_magic = "PK\x03\x04";
constexpr std::string_view legacy_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr size_t magic_reach = 32;
constexpr size_t max_axes = 8;
constexpr size_t max_tensors = 100'000;
constexpr size_t longest_storage_key = 256;

std::string_view text_of(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Compression, shared storages and strides of 0 let a small file describe any amount of data.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t file_size) : left_(16 * file_size + (uint64_t{16} << 20)) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) fail(ErrorCode::invalid_file, "it describes far more data than it holds");
    left_ -= bytes;
  }

 private:
  uint64_t left_;
};

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <class T>
float from_plain(const char* bytes) {
  return static_cast<float>(load<T>(bytes));
}

float from_bfloat16(const char* bytes) { return std::bit_cast<float>(uint32_t{load<uint16_t>(bytes)} << 16); }

float from_half(const char* bytes) {
  const int bits = load<uint16_t>(bytes);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  if (exponent == 31) return std::numeric_limits<float>::quiet_NaN();  // Infinity is as useless in a weight.
  const float magnitude =
      std::ldexp(static_cast<float>(exponent == 0 ? fraction : 1024 + fraction), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

struct StorageType {
  std::string_view name;
  int64_t size;
  float (*to_float)(const char*);
};

constexpr StorageType storage_types[] = {
    {"FloatStorage", 4, from_plain<float>},
    {"DoubleStorage", 8, from_plain<double>},
    {"HalfStorage", 2, from_half},
    {"BFloat16Storage", 2, from_bfloat16},
    {"LongStorage", 8, from_plain<int64_t>},
    {"IntStorage", 4, from_plain<int32_t>},
    {"ShortStorage", 2, from_plain<int16_t>},
    {"CharStorage", 1, from_plain<int8_t>},
    {"ByteStorage", 1, from_plain<uint8_t>},
    {"BoolStorage", 1, from_plain<uint8_t>},
};

struct Storage {
  const StorageType* type;
  std::string_view key;
};

/// A reference is ("storage", type, key, device, count) and, in the old format, a view that is always None.
Storage storage_of(const PickleValue& reference) {
  const auto& parts = reference.items;
  if (reference.kind != Kind::persistent || parts.size() < 5 || parts[0]->text != "storage" ||
      parts[2]->kind != Kind::text || parts[2]->text.size() > longest_storage_key ||
      (parts.size() > 5 && parts[5]->kind != Kind::other)) {
    fail(ErrorCode::invalid_file, "it refers to a storage in a way that is not known");
  }
  const std::string_view global = parts[1]->kind == Kind::global ? parts[1]->text : "unknown";
  for (const StorageType& type : storage_types) {
    if (global.substr(global.rfind('.') + 1) == type.name) return {&type, parts[2]->text};
  }
  fail(ErrorCode::unsupported, "it has a storage of type {}, which is not supported", global);
}

/// Gives a storage's bytes by its key.
using StorageReader = std::function<std::string_view(std::string_view key)>;

/// Where a tensor's elements lie in its storage.
struct Layout {
  int64_t offset = -1;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  bool fits(int64_t storage_size) const {
    if (offset < 0 || shape.size() != strides.size() || element_count(shape) < 0) return false;
    if (element_count(shape) == 0) return true;
    int64_t room = storage_size - 1 - offset;
    for (size_t axis = 0; axis < shape.size() && room >= 0; ++axis) {
      if (shape[axis] == 1) continue;
      if (strides[axis] < 0 || strides[axis] > room / (shape[axis] - 1)) return false;
      room -= strides[axis] * (shape[axis] - 1);
    }
    return room >= 0;
  }

  int64_t position(int64_t index) const {
    int64_t result = offset;
    for (size_t axis = shape.size(); axis-- > 1; index /= shape[axis]) {
      result += index % shape[axis] * strides[axis];
    }
    return shape.empty() ? result : result + index * strides[0];
  }
};

/// What is not a count becomes -1, which fits no storage.
int64_t count_in(const PickleValue& value) { return value.kind == Kind::integer ? value.integer : -1; }

std::vector<int64_t> counts_in(const PickleValue& tuple) {
  if (tuple.kind != Kind::collection || tuple.items.size() > max_axes) return {-1};
  std::vector<int64_t> counts;
  counts.reserve(tuple.items.size());
  for (const PickleValue* item : tuple.items) counts.push_back(count_in(*item));
  return counts;
}

bool is_call(const PickleValue& value, std::string_view function, size_t arguments) {
  return value.kind == Kind::call && value.text == function && value.items.size() >= arguments;
}

Tensor read_tensor(std::string_view name, const PickleValue& saved, const StorageReader& read_storage,
                   MemoryBudget& budget) {
  const PickleValue& call = is_call(saved, "torch._utils._rebuild_parameter", 1) ? *saved.items[0] : saved;
  if (!is_call(call, "torch._utils._rebuild_tensor_v2", 4)) {
    fail(ErrorCode::invalid_file, "'{}' is not a plain tensor", name);
  }
  const Storage storage = storage_of(*call.items[0]);
  const std::string_view bytes = read_storage(storage.key);
  const Layout layout{count_in(*call.items[1]), counts_in(*call.items[2]), counts_in(*call.items[3])};
  if (!layout.fits(std::ssize(bytes) / storage.type->size)) {
    fail(ErrorCode::invalid_file, "tensor '{}' reaches outside its storage", name);
  }
  const int64_t count = element_count(layout.shape);
  budget.spend(count * sizeof(float) + name.size());
  Tensor tensor{layout.shape, std::vector<float>(count)};
  for (int64_t i = 0; i < count; ++i) {
    tensor.values[i] = storage.type->to_float(bytes.data() + layout.position(i) * storage.type->size);
  }
  return tensor;
}

Tensors read_tensors(const Pickle& pickle, const StorageReader& read_storage, MemoryBudget& budget) {
  const PickleValue* dict = pickle.root().find("model_state_dict");
  if (dict == nullptr) dict = pickle.root().find("state_dict");
  if (dict == nullptr) dict = pickle.root().find("model");
  if (dict == nullptr || dict->entries.empty()) {
    fail(ErrorCode::invalid_file, "it has no tensors under 'model_state_dict', 'state_dict' or 'model'");
  }
  if (dict->entries.size() > max_tensors)
    fail(ErrorCode::invalid_file, "it has more than {} tensors", max_tensors);
  Tensors tensors;
  for (const auto& [name, value] : dict->entries) {
    tensors[std::string(name->text)] = read_tensor(name->text, *value, read_storage, budget);
  }
  return tensors;
}

void require_little_endian(bool little) {
  if (!little) fail(ErrorCode::unsupported, "it was saved on a big-endian machine, which is not supported");
}

Tensors read_zip_format(std::string_view bytes, MemoryBudget& budget) {
  const ZipArchive archive(bytes);
  std::map<std::string, std::string> unpacked;
  const auto read = [&](const std::string& name) -> std::string_view {
    if (!unpacked.contains(name)) {
      budget.spend(archive.size(name));
      unpacked[name] = archive.read(name);
    }
    return unpacked[name];
  };
  const std::optional<std::string> main = archive.locate("data.pkl");
  if (!main)
    fail(ErrorCode::invalid_file, "it is a zip archive with no data.pkl; if it is a folder, unpack it");
  if (const auto order = archive.locate("byteorder")) require_little_endian(read(*order) == "little");
  const std::string storage_folder = main->substr(0, main->rfind('/') + 1) + "data/";
  std::string_view pickled = read(*main);
  return read_tensors(
      Pickle(pickled), [&](std::string_view key) { return read(storage_folder + std::string(key)); }, budget);
}

/// Five pickles: a magic number, a version, the machine, the object and its storages' keys. Then each storage
/// as a count and the elements, whose size only the references in the object tell.
Tensors read_legacy_format(std::string_view bytes, MemoryBudget& budget) {
  for (int opening = 0; opening < 3; ++opening) {
    const Pickle pickle(bytes);
    const PickleValue* little = pickle.root().find("little_endian");
    require_little_endian(little == nullptr || little->integer != 0);
  }
  const Pickle object(bytes);
  const Pickle keys(bytes);

  std::map<std::string_view, int64_t> element_sizes;
  for (const PickleValue& value : object.values()) {
    if (value.kind != Kind::persistent || value.items.empty() || value.items[0]->text != "storage") continue;
    const Storage storage = storage_of(value);
    element_sizes[storage.key] = storage.type->size;
  }
  std::map<std::string_view, std::string_view> storages;
  for (const PickleValue* key : keys.root().items) {
    if (!element_sizes.contains(key->text))
      fail(ErrorCode::invalid_file, "it has a storage of no known type");
    const uint64_t count = std::min<uint64_t>(take_unsigned(bytes, 8), uint64_t{1} << 56);
    storages[key->text] = take_bytes(bytes, count * element_sizes[key->text]);
  }
  return read_tensors(
      object, [&](std::string_view key) { return storages[key]; }, budget);
}

}  // namespace

bool looks_like_checkpoint(const InputFile& file) {
  const std::vector<std::byte> start = file.read(0, std::min<uint64_t>(file.size(), magic_reach));
  return text_of(start).starts_with(zip_magic) || text_of(start).find(legacy_magic) != std::string_view::npos;
}

Tensors read_checkpoint(const std::filesystem::path& path) {
  const InputFile file(path);
  if (!looks_like_checkpoint(file)) {
    fail(ErrorCode::invalid_file, "{} is not a PyTorch checkpoint", path.string());
  }
  const std::vector<std::byte> content = file.read(0, file.size());
  const std::string_view bytes = text_of(content);
  MemoryBudget budget(file.size());
  try {
    return bytes.starts_with(zip_magic) ? read_zip_format(bytes, budget) : read_legacy_format(bytes, budget);
  } catch (const Error& error) {
    fail(error.code(), "cannot read the checkpoint {}: {}", path.string(), error.what());
  }
}

}  // namespace kpconv
