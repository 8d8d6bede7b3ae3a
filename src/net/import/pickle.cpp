#include "net/import/pickle.hpp"

#include <map>

#include "core/fail.hpp"

namespace kpconv {
namespace {

using Kind = PickleValue::Kind;

// These bound the memory that a small file can ask for. A tensor takes about a hundred steps and 25 values.
constexpr int64_t max_steps = 4'000'000;
constexpr size_t max_values = 1'000'000;
constexpr size_t longest_global = 48;
constexpr size_t max_arguments = 16;

}  // namespace

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail(ErrorCode::invalid_file, "it is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_unsigned(std::string_view& bytes, uint64_t count) {
  uint64_t value = 0;
  const std::string_view taken = take_bytes(bytes, count);
  for (auto byte = taken.rbegin(); byte != taken.rend(); ++byte) {
    value = value << 8 | static_cast<unsigned char>(*byte);
  }
  return value;
}

const PickleValue* PickleValue::find(std::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name->kind == Kind::text && name->text == key) return value;
  }
  return nullptr;
}

/// The stack machine of protocols 2 to 5. The comments give each opcode's name in Python's `pickletools`.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view& bytes)
      : pickle_(pickle), bytes_(bytes), other_(&pickle.values_.emplace_back()) {}

  const PickleValue* run() {
    for (int64_t steps = 0; steps < max_steps; ++steps) {
      const auto opcode = static_cast<unsigned char>(number(1));
      if (opcode == '.') return pop();  // STOP
      step(opcode);
    }
    fail(ErrorCode::invalid_file, "its pickle has more than {} steps", max_steps);
  }

 private:
  using Values = std::vector<PickleValue*>;

  void step(unsigned char opcode) {
    // clang-format off
    switch (opcode) {
      case 0x80: return skip(1);                                      // PROTO
      case 0x95: return skip(8);                                      // FRAME
      case '(': return marks_.push_back(stack_.size());               // MARK
      case '0': pop(); return;                                        // POP
      case '1': pop_to_mark(); return;                                // POP_MARK
      case '2': return stack_.push_back(top());                       // DUP

      case 'q': return remember(number(1));                           // BINPUT
      case 'r': return remember(number(4));                           // LONG_BINPUT
      case 0x94: return remember(memo_.size());                       // MEMOIZE
      case 'h': return recall(number(1));                             // BINGET
      case 'j': return recall(number(4));                             // LONG_BINGET

      case 'N': return push_other(0);                                 // NONE
      case 'G': return push_other(8);                                 // BINFLOAT
      case 'C': return push_other(number(1));                         // SHORT_BINBYTES
      case 'B': return push_other(number(4));                         // BINBYTES
      case 0x8e: case 0x96: return push_other(number(8));             // BINBYTES8, BYTEARRAY8
      case 0x88: return push({Kind::integer, 1});                     // NEWTRUE
      case 0x89: return push({Kind::integer, 0});                     // NEWFALSE
      case 'K': return push_unsigned(1);                              // BININT1
      case 'M': return push_unsigned(2);                              // BININT2
      case 'J': return push_signed(4);                                // BININT
      case 0x8a: return push_signed(number(1));                       // LONG1
      case 0x8b: return push_signed(number(4));                       // LONG4
      case 0x8c: case 'U': return push_text(number(1));               // SHORT_BINUNICODE, SHORT_BINSTRING
      case 'X': case 'T': return push_text(number(4));                // BINUNICODE, BINSTRING
      case 0x8d: return push_text(number(8));                         // BINUNICODE8

      case ')': case ']': case '}': case 0x8f:                        // EMPTY_TUPLE, _LIST, _DICT, _SET
        return push_collection({});
      case 0x85: case 0x86: case 0x87:                                // TUPLE1, TUPLE2, TUPLE3
        return push_collection(pop_last(opcode - 0x84));
      case 't': case 0x91: return push_collection(pop_to_mark());     // TUPLE, FROZENSET
      case 'a': return append(pop_last(1));                           // APPEND
      case 'e': case 0x90: return append(pop_to_mark());              // APPENDS, ADDITEMS
      case 's': return set_entries(pop_last(2));                      // SETITEM
      case 'u': return set_entries(pop_to_mark());                    // SETITEMS

      case 'c': return push_global_from_lines();                      // GLOBAL
      case 0x93: return push_global_from_stack();                     // STACK_GLOBAL
      case 'R': case 0x81: return push_call(pop_last(2));             // REDUCE, NEWOBJ
      case 0x92: return push_call(pop_last(3));                       // NEWOBJ_EX
      case 'b': pop(); return;                                        // BUILD: an object's state is dropped
      case 'Q':                                                       // BINPERSID
        return push({.kind = Kind::persistent, .items = arguments(*pop())});
      default: fail(ErrorCode::invalid_file, "its pickle has the unknown opcode {:#04x}", opcode);
    }
    // clang-format on
  }

  uint64_t number(uint64_t size) { return take_unsigned(bytes_, size); }
  void skip(uint64_t size) { take_bytes(bytes_, size); }

  static void expect(bool condition) {
    if (!condition) fail(ErrorCode::invalid_file, "its pickle is damaged");
  }

  PickleValue* top() {
    expect(!stack_.empty());
    return stack_.back();
  }

  PickleValue* pop() { return pop_last(1)[0]; }

  Values pop_last(size_t count) {
    expect(count <= stack_.size());
    Values last(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return last;
  }

  Values pop_to_mark() {
    expect(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_last(count);
  }

  void remember(uint64_t key) { memo_[key] = top(); }

  void recall(uint64_t key) {
    expect(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  void push(PickleValue value) {
    if (pickle_.values_.size() > max_values)
      fail(ErrorCode::invalid_file, "its pickle has more than {} values", max_values);
    stack_.push_back(&pickle_.values_.emplace_back(std::move(value)));
  }

  void push_unsigned(uint64_t size) { push({Kind::integer, static_cast<int64_t>(number(size))}); }
  void push_text(uint64_t size) { push({.kind = Kind::text, .text = take_bytes(bytes_, size)}); }
  void push_collection(Values items) { push({.kind = Kind::collection, .items = std::move(items)}); }

  void push_other(uint64_t size) {
    skip(size);
    stack_.push_back(other_);
  }

  void push_signed(uint64_t size) {
    if (size > sizeof(int64_t)) return push_other(size);
    const uint64_t unused_bits = size == 0 ? 0 : 64 - 8 * size;
    push({Kind::integer, static_cast<int64_t>(number(size) << unused_bits) >> unused_bits});
  }

  void append(const Values& items) { top()->items.insert(top()->items.end(), items.begin(), items.end()); }

  void set_entries(const Values& pairs) {
    expect(pairs.size() % 2 == 0);
    for (size_t i = 0; i < pairs.size(); i += 2) top()->entries.emplace_back(pairs[i], pairs[i + 1]);
  }

  std::string_view line() {
    const std::string_view text = take_bytes(bytes_, bytes_.find('\n'));
    skip(1);
    return text;
  }

  void push_global(std::string_view module, std::string_view name) {
    pickle_.global_names_.push_back(
        fmt::format("{}.{}", module.substr(0, longest_global), name.substr(0, longest_global)));
    push({.kind = Kind::global, .text = pickle_.global_names_.back()});
  }

  void push_global_from_lines() {
    const std::string_view module = line();
    push_global(module, line());
  }

  void push_global_from_stack() {
    const Values parts = pop_last(2);
    push_global(parts[0]->text, parts[1]->text);
  }

  /// A long tuple is of no interest, and could be copied without end.
  static Values arguments(const PickleValue& tuple) {
    return tuple.items.size() <= max_arguments ? tuple.items : Values();
  }

  void push_call(const Values& parts) {
    push({.kind = Kind::call,
          .text = parts[0]->kind == Kind::global ? parts[0]->text : std::string_view(),
          .items = arguments(*parts[1])});
  }

  Pickle& pickle_;
  std::string_view& bytes_;
  PickleValue* other_;  ///< Stands for them all, so that a long history of losses costs nothing.
  Values stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, PickleValue*> memo_;
};

Pickle::Pickle(std::string_view& bytes) : root_(Machine(*this, bytes).run()) {}

}  // namespace kpconv
