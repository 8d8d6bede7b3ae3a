#pragma once

// Features of any type: how they are loaded, multiplied and stored.
//
// A 16-bit type takes one MMA. A float is the sum of a high and a low bfloat16, and takes three, which keeps
// 16 significant bits. In every fragment, g is lane / 4 and t is lane % 4, as in the PTX manual.

#include <type_traits>

#include "cuda/kernels/common.cuh"

namespace kpconv::cuda {
namespace {

enum class Half : std::uint16_t {};
enum class Bfloat : std::uint16_t {};

// `choose(T{})`, for the type that stands for this storage.
template <class Choose>
auto by_storage(Storage type, const Choose& choose) {
  return type == Storage::float32   ? choose(float{})
         : type == Storage::float16 ? choose(Half{})
                                    : choose(Bfloat{});
}

#define KERNEL_FOR(type, kernel) by_storage(type, [](auto value) { return kernel<decltype(value)>; })

template <class T>
constexpr int parts_of = std::is_same_v<T, float> ? 2 : 1;

// `N` registers of an MMA's operand. Each holds two factors that are adjacent in K.
template <class T, int N>
struct Fragment {
  unsigned parts[parts_of<T>][N];

  DEVICE void set(int i, float first, float second) {
    if constexpr (std::is_same_v<T, Half>) {
      parts[0][i] = pack_float16(first, second);
    } else if constexpr (std::is_same_v<T, Bfloat>) {
      parts[0][i] = pack_bfloat16(first, second);
    } else {
      const unsigned high = parts[0][i] = pack_bfloat16(first, second);
      parts[1][i] =
          pack_bfloat16(first - __uint_as_float(high << 16), second - __uint_as_float(high & 0xffff0000U));
    }
  }
};

template <class T>
DEVICE void multiply(float (&sum)[4], const Fragment<T, 4>& a, const Fragment<T, 2>& b) {
  if constexpr (std::is_same_v<T, Half>) {
    mma_float16(sum, a.parts[0], b.parts[0]);
  } else if constexpr (std::is_same_v<T, Bfloat>) {
    mma_bfloat16(sum, a.parts[0], b.parts[0]);
  } else {
    // Tensor cores round their sums toward zero, which over a deep layer would add up.
    float term[4] = {};
    mma_bfloat16(term, a.parts[1], b.parts[0]);
    mma_bfloat16(term, a.parts[0], b.parts[1]);
    mma_bfloat16(term, a.parts[0], b.parts[0]);
    UNROLLED for (int i = 0; i < 4; ++i) sum[i] += term[i];
  }
}

// `N` adjacent values, moved in as few accesses as their size allows.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Run {
  std::conditional_t<sizeof(T) * N == 2, std::uint16_t, unsigned> words[(sizeof(T) * N + 3) / 4];

  // Past the last column it reads zeros.
  static DEVICE Run load(const Matrix& matrix, int64_t row, int column) {
    const T* from = static_cast<const T*>(matrix.data) + row * matrix.stride + column;
    Run run{};
    if (matrix.vector >= N) {
      if (column < matrix.cols) run = vector_at<const Run>(from);
      return run;
    }
    UNROLLED for (int i = 0; i < N; ++i) {
      if (column + i >= matrix.cols) continue;
      if constexpr (parts_of<T> == 1) {
        run.words[i / 2] |= static_cast<unsigned>(from[i]) << (i % 2 * 16);
      } else {
        run.words[i] = __float_as_uint(from[i]);
      }
    }
    return run;
  }

  DEVICE float operator[](int i) const {
    if constexpr (std::is_same_v<T, Half>) {
      return from_float16(static_cast<std::uint16_t>(words[i / 2] >> (i % 2 * 16)));
    } else if constexpr (std::is_same_v<T, Bfloat>) {
      return __uint_as_float(words[i / 2] >> (i % 2 * 16) << 16);
    } else {
      return __uint_as_float(words[i]);
    }
  }

  // Puts values 2i and 2i + 1 in a register of a fragment.
  DEVICE void pair_into(Fragment<T, 2>& fragment, int place, int i) const {
    if constexpr (parts_of<T> == 1) {
      fragment.parts[0][place] = words[i];
    } else {
      fragment.set(place, (*this)[2 * i], (*this)[2 * i + 1]);
    }
  }

  // The same with value i of this run and of another.
  DEVICE void pair_into(Fragment<T, 2>& fragment, int place, const Run& other, int i) const {
    if constexpr (parts_of<T> == 1) {
      fragment.parts[0][place] = __byte_perm(words[i / 2], other.words[i / 2], i % 2 != 0 ? 0x7632 : 0x5410);
    } else {
      fragment.set(place, (*this)[i], other[i]);
    }
  }
};

struct Four {
  float at[4];
};

template <class T>
DEVICE Four load_four(const Matrix& matrix, int64_t row, int column) {
  const auto run = Run<T, 4>::load(matrix, row, column);
  return {{run[0], run[1], run[2], run[3]}};
}

// The residual of four outputs. It may be the output itself.
DEVICE Four residual_of(const Output& out, int64_t row, int column) {
  if (out.residual.data == nullptr) return {};
  const Table& picks = out.residual_rows;
  const int source = picks.data != nullptr ? picks.data[row * picks.stride] : static_cast<int>(row);
  if (!is_row(source, out.residual.rows)) return {};
  if (out.residual.type == Storage::float16) return load_four<Half>(out.residual, source, column);
  if (out.residual.type == Storage::bfloat16) return load_four<Bfloat>(out.residual, source, column);
  return load_four<float>(out.residual, source, column);
}

// The epilogue for four outputs, from a column that exists.
DEVICE void finish(const Output& out, int64_t row, int column, Four y, const Four& residual) {
  const Matrix& matrix = out.matrix;
  const float limit = matrix.type == Storage::float16 ? 65504 : FLT_MAX;
  bool fits = true;
  UNROLLED for (int i = 0; i < 4; ++i) {
    const bool exists = column + i < matrix.cols;
    if (out.bias != nullptr && exists) y.at[i] += out.bias[column + i];
    y.at[i] += residual.at[i];
    if (y.at[i] < 0) y.at[i] *= out.negative_slope;
    fits = fits && (!exists || fabsf(y.at[i]) <= limit);
  }
  if (!fits && out.status != nullptr) atomicOr(out.status, overflowed);

  const int64_t start = row * matrix.stride + column;
  if (matrix.type != Storage::float32) {
    Half* to = static_cast<Half*>(matrix.data) + start;
    const auto pack = [&](int i) {
      return matrix.type == Storage::float16 ? pack_float16(y.at[i], y.at[i + 1])
                                             : pack_bfloat16(y.at[i], y.at[i + 1]);
    };
    const Run<Half, 4> run{{pack(0), pack(2)}};
    if (matrix.vector >= 4) {
      vector_at<Run<Half, 4>>(to) = run;
      return;
    }
    UNROLLED for (int i = 0; i < 4; ++i) {
      if (column + i < matrix.cols) to[i] = static_cast<Half>(run.words[i / 2] >> (i % 2 * 16));
    }
    return;
  }
  float* to = static_cast<float*>(matrix.data) + start;
  if (matrix.vector >= 4) {
    vector_at<float4>(to) = {y.at[0], y.at[1], y.at[2], y.at[3]};
    return;
  }
  UNROLLED for (int i = 0; i < 4; ++i) {
    if (column + i < matrix.cols) to[i] = y.at[i];
  }
}

constexpr int parts_in(Storage type) { return type == Storage::float32 ? 2 : 1; }

// Stores a register of packed weights. Its parts are each in a run of 32 lanes with four registers.
template <class T>
DEVICE void store_weights(unsigned* fragments, int64_t index, float first, float second) {
  Fragment<T, 1> pair;
  pair.set(0, first, second);
  UNROLLED for (int part = 0; part < parts_of<T>; ++part)
      fragments[(index / 128 * parts_of<T> + part) * 128 + index % 128] = pair.parts[part][0];
}

using Registers = Run<float, 4>;

}  // namespace
}  // namespace kpconv::cuda
