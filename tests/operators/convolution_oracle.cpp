#include "operators/convolution_oracle.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "operators/oracle.hpp"

namespace kpconv::test::oracle {
namespace {

using Eigen::Index;
using Values = Variables<Doubles>;
using Point = Eigen::RowVector3d;

constexpr double step = 1e-7;

Values values_of(const ConvolutionCase& layer) {
  const Variables<Floats>& given = layer.values;
  return {given.features.cast<double>(), given.weights.cast<double>(), given.bias.cast<double>(),
          given.offsets.cast<double>(), given.attention.cast<double>()};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

struct Edge {
  Index support;
  Point offset;
};

std::vector<Edge> edges_of(const ConvolutionCase& layer, Index query) {
  std::vector<Edge> edges;
  for (const int j : layer.table.row(query)) {
    if (j < 0 || j >= layer.supports.rows()) continue;
    const Point offset = layer.supports.row(j).cast<double>() - layer.queries.row(query).cast<double>();
    if (offset.allFinite()) edges.push_back({j, offset});
  }
  return edges;
}

std::vector<Point> kernel_of(const ConvolutionCase& layer, const Doubles& offsets, Index query) {
  std::vector<Point> points;
  for (Index k = 0; k < layer.kernel_points.rows(); ++k) {
    points.emplace_back(layer.kernel_points.row(k).cast<double>());
    if (offsets.cols() > 0) points.back() += layer.extent * offsets.block<1, 3>(query, 3 * k);
  }
  return points;
}

/// Calls `add(query, support, kernel point, channel, factor)` for each term of the inner sums.
template <class Add>
void for_each_term(const ConvolutionCase& layer, const Values& values, const Add& add) {
  const Index size = layer.kernel_points.rows();
  const Index channels = values.features.cols();
  const Index groups = values.attention.cols() / size;
  const bool closest_only = layer.depthwise || layer.options.aggregation == Aggregation::closest;
  std::vector<double> distances(size);
  for (Index i = 0; i < layer.queries.rows(); ++i) {
    const std::vector<Edge> edges = edges_of(layer, i);
    const std::vector<Point> kernel = kernel_of(layer, values.offsets, i);
    const auto counted = std::count_if(edges.begin(), edges.end(), [&](const Edge& edge) {
      return layer.options.count_normalized && layer.values.features.row(edge.support).sum() > 0;
    });
    for (const Edge& edge : edges) {
      for (Index k = 0; k < size; ++k) distances[k] = (edge.offset - kernel[k]).norm();
      const Index closest = std::min_element(distances.begin(), distances.end()) - distances.begin();
      if (values.offsets.cols() > 0 && distances[closest] >= layer.extent) continue;
      for (Index k = 0; k < size; ++k) {
        if (closest_only && k != closest) continue;
        double h = influence_at(distances[k], layer.extent, layer.options.influence);
        h /= static_cast<double>(std::max<Index>(counted, 1));
        if (values.offsets.cols() == 4 * size) h *= 2 * sigmoid(values.offsets(i, 3 * size + k));
        for (Index c = 0; h != 0 && c < channels; ++c) {
          const double gate =
              groups == 0 ? 1 : sigmoid(values.attention(i, k * groups + c / (channels / groups)));
          add(i, edge.support, k, c, h * gate);
        }
      }
    }
  }
}

/// `[M, K * C]`
Doubles inner_sums(const ConvolutionCase& layer, const Values& values) {
  const Index channels = values.features.cols();
  Doubles sums = Doubles::Zero(layer.queries.rows(), layer.kernel_points.rows() * channels);
  for_each_term(layer, values, [&](Index i, Index j, Index k, Index c, double factor) {
    sums(i, k * channels + c) += factor * values.features(j, c);
  });
  return sums;
}

/// Calls `use(column of the inner sums, output, the weight's index)` for each weight.
template <class Use>
void for_each_weight(const ConvolutionCase& layer, const Use& use) {
  const Index outputs = layer.values.weights.cols();
  for (Index row = 0, n = 0; row < layer.values.weights.rows(); ++row) {
    for (Index c = 0; c < outputs; ++c, ++n) use(layer.depthwise ? n : row, c, n);
  }
}

Doubles result_of(const ConvolutionCase& layer, const Values& values) {
  const Doubles sums = inner_sums(layer, values);
  Doubles out = Doubles::Zero(sums.rows(), values.weights.cols());
  for (Index i = 0; i < out.rows(); ++i) {
    for_each_weight(layer,
                    [&](Index sum, Index c, Index n) { out(i, c) += sums(i, sum) * values.weights(n); });
    for (Index c = 0; c < values.bias.size(); ++c) out(i, c) += values.bias(c);
  }
  return out;
}

/// Gives each query's share of a loss.
using Shares = std::function<Eigen::VectorXd()>;

/// For a variable with a row for each query, which only that query's share depends on.
Doubles differences_by_column(Doubles& variable, const Shares& shares) {
  const Doubles original = variable;
  Doubles slopes(variable.rows(), variable.cols());
  for (Index c = 0; c < variable.cols(); ++c) {
    variable.col(c).array() += step;
    const Eigen::VectorXd above = shares();
    variable.col(c).array() -= 2 * step;
    slopes.col(c) = (above - shares()) / (2 * step);
    variable = original;
  }
  return slopes;
}

Doubles differences_by_entry(Doubles& variable, const Shares& shares) {
  Doubles slopes(variable.rows(), variable.cols());
  for (Index n = 0; n < variable.size(); ++n) {
    const double original = variable(n);
    variable(n) = original + step;
    const double above = shares().sum();
    variable(n) = original - step;
    slopes(n) = (above - shares().sum()) / (2 * step);
    variable(n) = original;
  }
  return slopes;
}

Shares shares_of(const ConvolutionCase& layer, const Values& values, const Floats& gradient) {
  return [&]() -> Eigen::VectorXd {
    return result_of(layer, values).cwiseProduct(gradient.cast<double>()).rowwise().sum();
  };
}

/// Each query's share of `fit` and of `repulse`, when its other kernel points are moved by `held`.
Doubles regularizer_shares(const ConvolutionCase& layer, const Doubles& offsets, const Doubles& held,
                           double repulse_extent) {
  Doubles shares = Doubles::Zero(layer.queries.rows(), 2);
  Index filled = 0;
  for (Index i = 0; i < shares.rows(); ++i) {
    const std::vector<Edge> edges = edges_of(layer, i);
    const std::vector<Point> kernel = kernel_of(layer, offsets, i);
    const std::vector<Point> others = kernel_of(layer, held, i);
    filled += edges.empty() ? 0 : 1;
    for (size_t k = 0; k < kernel.size(); ++k) {
      double nearest = edges.empty() ? 0 : INFINITY;
      for (const Edge& edge : edges) nearest = std::min(nearest, (edge.offset - kernel[k]).norm());
      shares(i, 0) += std::pow(nearest / layer.extent, 2);
      for (size_t other = 0; other < others.size(); ++other) {
        const double gap = (kernel[k] - others[other]).norm() / layer.extent - repulse_extent;
        if (other != k && gap < 0) shares(i, 1) += gap * gap;
      }
    }
  }
  shares.col(0) /= static_cast<double>(std::max<Index>(filled, 1) * layer.kernel_points.rows());
  shares.col(1) /= static_cast<double>(shares.rows() * layer.kernel_points.rows());
  return shares;
}

}  // namespace

Doubles convolve(const ConvolutionCase& layer) { return result_of(layer, values_of(layer)); }

Variables<Doubles> differences(const ConvolutionCase& layer, const Floats& gradient) {
  Values values = values_of(layer);
  const Shares shares = shares_of(layer, values, gradient);
  return {differences_by_entry(values.features, shares), differences_by_entry(values.weights, shares),
          differences_by_entry(values.bias, shares), differences_by_column(values.offsets, shares),
          differences_by_column(values.attention, shares)};
}

Variables<Doubles> gradients(const ConvolutionCase& layer, const Floats& gradient) {
  Values values = values_of(layer);
  const Shares shares = shares_of(layer, values, gradient);
  Values slopes{0 * values.features, 0 * values.weights, values.bias,
                differences_by_column(values.offsets, shares),
                differences_by_column(values.attention, shares)};
  for (Index c = 0; c < values.bias.size(); ++c) slopes.bias(c) = gradient.col(c).cast<double>().sum();
  const Doubles sums = inner_sums(layer, values);
  Doubles by_sums = Doubles::Zero(sums.rows(), sums.cols());
  for (Index i = 0; i < sums.rows(); ++i) {
    for_each_weight(layer, [&](Index sum, Index c, Index n) {
      slopes.weights(n) += sums(i, sum) * gradient(i, c);
      by_sums(i, sum) += values.weights(n) * gradient(i, c);
    });
  }
  for_each_term(layer, values, [&](Index i, Index j, Index k, Index c, double factor) {
    slopes.features(j, c) += factor * by_sums(i, k * values.features.cols() + c);
  });
  return slopes;
}

Regularizer deformation_loss(const ConvolutionCase& layer, double repulse_extent) {
  const Doubles held = layer.values.offsets.cast<double>();
  Doubles offsets = held;
  const Shares shares = [&]() -> Eigen::VectorXd {
    const Doubles both = regularizer_shares(layer, offsets, held, repulse_extent);
    return 2 * both.col(0) + both.col(1);
  };
  return {regularizer_shares(layer, held, held, repulse_extent).colwise().sum(),
          differences_by_column(offsets, shares)};
}

}  // namespace kpconv::test::oracle
