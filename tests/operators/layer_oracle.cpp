#include "operators/layer_oracle.hpp"

#include <cmath>
#include <numeric>

namespace kpconv::test::oracle {
namespace {

bool within(int64_t index, int64_t count) { return index >= 0 && index < count; }

/// Calls `visit(row, column)` for each element.
template <class Matrix, class Visit>
void for_each(const Matrix& matrix, const Visit& visit) {
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t c = 0; c < matrix.cols(); ++c) visit(row, c);
  }
}

/// A norm's features before the weight and the bias.
struct Standardized {
  explicit Standardized(const Norm& norm) : values(norm.features), deviations(values.cols(), 1.0) {
    const Doubles own = norm.measured_groups > 0 ? moments(values, norm.measured_groups) : norm.given_moments;
    if (own.cols() == 0) return;
    for_each(values, [&](int64_t row, int64_t c) {
      const int64_t group = c / (values.cols() / own.cols());
      deviations[c] = std::sqrt(own(1, group) + norm.epsilon);
      values(row, c) = (values(row, c) - own(0, group)) / deviations[c];
    });
  }

  Doubles values;
  std::vector<double> deviations;
};

double weight_of(const Norm& norm, int64_t c) { return norm.weight.cols() > 0 ? norm.weight(0, c) : 1; }

std::vector<std::vector<int64_t>> members_of(const Ints& cell_of_rows, int64_t cells) {
  std::vector<std::vector<int64_t>> members(cells);
  for (int64_t row = 0; row < cell_of_rows.rows(); ++row) {
    if (within(cell_of_rows(row, 0), cells)) members[cell_of_rows(row, 0)].push_back(row);
  }
  return members;
}

/// The lowest of the rows, of which there are some, that holds a column's maximum.
int64_t winner_among(const std::vector<int64_t>& rows, const Doubles& features, int64_t c) {
  int64_t winner = rows[0];
  for (const int64_t row : rows) {
    if (std::pair(features(row, c), -row) > std::pair(features(winner, c), -winner)) winner = row;
  }
  return winner;
}

double log_sum_exp(const Doubles& logits, int64_t row) {
  const double* first = logits.data() + row * logits.cols();
  const double peak = *std::max_element(first, first + logits.cols());
  double sum = 0;
  for (int64_t c = 0; c < logits.cols(); ++c) sum += std::exp(first[c] - peak);
  return peak + std::log(sum);
}

}  // namespace

Doubles in_double(const Floats& values) { return values.cast<double>(); }

Doubles differentiate(const std::function<Doubles(const Doubles&)>& layer, const Doubles& at,
                      const Doubles& upstream) {
  constexpr double step = 1e-6;
  Doubles gradient = at;
  for_each(at, [&](int64_t row, int64_t c) {
    const auto moved_by = [&](double distance) {
      Doubles moved = at;
      moved(row, c) += distance;
      const Doubles result = layer(moved);
      return std::inner_product(result.data(), result.data() + result.size(), upstream.data(), 0.0);
    };
    gradient(row, c) = (moved_by(step) - moved_by(-step)) / (2 * step);
  });
  return gradient;
}

Doubles moments(const Doubles& features, int64_t groups) {
  const int64_t size = features.cols() / groups;
  const auto count = static_cast<double>(features.rows() * size);
  Doubles result = Doubles::Zero(2, groups);
  if (count == 0) return result;
  for_each(features, [&](int64_t row, int64_t c) { result(0, c / size) += features(row, c); });
  result /= count;
  for_each(features, [&](int64_t row, int64_t c) {
    const double apart = features(row, c) - result(0, c / size);
    result(1, c / size) += apart * apart / count;
  });
  return result;
}

Doubles normalize(const Norm& norm) {
  Doubles result = Standardized(norm).values;
  for_each(result, [&](int64_t row, int64_t c) {
    double y = result(row, c) * weight_of(norm, c);
    if (norm.bias.cols() > 0) y += norm.bias(0, c);
    if (norm.residual.cols() > 0) y += norm.residual(row, c);
    result(row, c) = y > 0 ? y : y * norm.negative_slope;
  });
  return result;
}

NormGradients normalize_backward(const Norm& norm, const Doubles& gradient) {
  const Standardized x(norm);
  const Doubles result = normalize(norm);
  const Doubles zeros = Doubles::Zero(1, gradient.cols());
  NormGradients out{gradient, gradient, zeros, zeros};
  const int64_t size = gradient.cols() / std::max<int64_t>(norm.measured_groups, 1);
  const auto count = static_cast<double>(gradient.rows() * size);
  Doubles means = Doubles::Zero(2, gradient.cols() / size);
  for_each(gradient, [&](int64_t row, int64_t c) {
    const double g = out.residual(row, c) *= result(row, c) > 0 ? 1 : norm.negative_slope;
    out.bias(0, c) += g;
    out.weight(0, c) += g * x.values(row, c);
    if (norm.measured_groups == 0) return;
    means(0, c / size) += g * weight_of(norm, c) / count;
    means(1, c / size) += g * weight_of(norm, c) * x.values(row, c) / count;
  });
  for_each(gradient, [&](int64_t row, int64_t c) {
    const double through_moments = means(0, c / size) + x.values(row, c) * means(1, c / size);
    out.features(row, c) = (out.residual(row, c) * weight_of(norm, c) - through_moments) / x.deviations[c];
  });
  return out;
}

Doubles differentiate(const Norm& norm, Doubles Norm::*input, const Doubles& upstream) {
  const auto layer = [&](const Doubles& values) {
    Norm moved = norm;
    moved.*input = values;
    return normalize(moved);
  };
  return differentiate(layer, norm.*input, upstream);
}

Doubles pool_cells(const Doubles& features, const Ints& cell_of_rows, int64_t cells, Reduction reduction) {
  const auto members = members_of(cell_of_rows, cells);
  Doubles pooled = Doubles::Zero(cells, features.cols());
  for_each(pooled, [&](int64_t cell, int64_t c) {
    if (members[cell].empty()) return;
    for (const int64_t row : members[cell]) pooled(cell, c) += features(row, c);
    if (reduction == Reduction::mean) pooled(cell, c) /= static_cast<double>(members[cell].size());
    if (reduction == Reduction::max) pooled(cell, c) = features(winner_among(members[cell], features, c), c);
  });
  return pooled;
}

Doubles pool_cells_backward(const Doubles& features, const Ints& cell_of_rows, Reduction reduction,
                            const Doubles& gradient) {
  const auto members = members_of(cell_of_rows, gradient.rows());
  Doubles out = Doubles::Zero(features.rows(), features.cols());
  for_each(gradient, [&](int64_t cell, int64_t c) {
    if (members[cell].empty()) return;
    if (reduction == Reduction::max) {
      out(winner_among(members[cell], features, c), c) = gradient(cell, c);
      return;
    }
    const double divisor = reduction == Reduction::mean ? static_cast<double>(members[cell].size()) : 1;
    for (const int64_t row : members[cell]) out(row, c) = gradient(cell, c) / divisor;
  });
  return out;
}

Doubles max_pool_backward(const Doubles& features, const Ints& table, Padding padding,
                          const Doubles& gradient) {
  Doubles out = Doubles::Zero(features.rows(), features.cols());
  for (int64_t row = 0; row < table.rows(); ++row) {
    std::vector<int64_t> neighbors;
    for (int64_t i = 0; i < table.cols(); ++i) {
      if (within(table(row, i), features.rows())) neighbors.push_back(table(row, i));
    }
    const bool with_zero = padding == Padding::zero && std::ssize(neighbors) < table.cols();
    for (int64_t c = 0; c < features.cols() && !neighbors.empty(); ++c) {
      const int64_t winner = winner_among(neighbors, features, c);
      if (!with_zero || features(winner, c) >= 0) out(winner, c) += gradient(row, c);
    }
  }
  return out;
}

Doubles global_average_backward(const Lengths& lengths, const Doubles& gradient) {
  std::vector<int64_t> cloud_of_rows;
  for (size_t cloud = 0; cloud < lengths.size(); ++cloud)
    cloud_of_rows.insert(cloud_of_rows.end(), lengths[cloud], static_cast<int64_t>(cloud));
  Doubles out(std::ssize(cloud_of_rows), gradient.cols());
  for_each(out, [&](int64_t row, int64_t c) {
    out(row, c) = gradient(cloud_of_rows[row], c) / static_cast<double>(lengths[cloud_of_rows[row]]);
  });
  return out;
}

Doubles multiply_transposed(const Doubles& a, const Doubles& b) {
  Doubles out = Doubles::Zero(a.cols(), b.cols());
  for_each(a, [&](int64_t row, int64_t i) {
    for (int64_t j = 0; j < b.cols(); ++j) out(i, j) += a(row, i) * b(row, j);
  });
  return out;
}

Doubles cross_entropy(const Doubles& logits, const Ints& labels, const Doubles& class_weights) {
  Doubles loss = Doubles::Zero(1, 1);
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const int32_t label = labels(row, 0);
    if (within(label, logits.cols()))
      loss(0, 0) += class_weights(0, label) * (log_sum_exp(logits, row) - logits(row, label));
  }
  return loss;
}

Doubles cross_entropy_backward(const Doubles& logits, const Ints& labels, const Doubles& class_weights) {
  Doubles out = Doubles::Zero(logits.rows(), logits.cols());
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const int32_t label = labels(row, 0);
    if (!within(label, logits.cols())) continue;
    const double total = log_sum_exp(logits, row);
    for (int64_t c = 0; c < logits.cols(); ++c)
      out(row, c) = class_weights(0, label) * (std::exp(logits(row, c) - total) - (c == label ? 1 : 0));
  }
  return out;
}

}  // namespace kpconv::test::oracle
