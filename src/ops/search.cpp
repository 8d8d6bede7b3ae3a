#include <algorithm>
#include <numeric>

#include <kpconv/search.hpp>

#include "core/point_index.hpp"
#include "ops/arguments.hpp"

namespace kpconv {

struct detail::IndexState {
  Array<float> points;
  std::vector<int64_t> starts;
  float radius = 0;
  std::shared_ptr<Allocator> owner;  ///< Tells its context from any other, even once that is gone.
  std::shared_ptr<PointIndex> index;
};

namespace {

Batch checked_supports(Context& context, View<const float> supports, const Lengths& lengths) {
  detail::ContextState& state = state_of(context);
  check_matrix(state.backend(), supports, "the supports", any_size, 3);
  return {supports, cloud_starts(lengths, supports.rows, "support lengths", state.cloud_starts[1])};
}

/// A call's checked queries, and its supports, in the back end's memory.
class Call {
 public:
  Call(Context& context, View<const float> given, const Lengths& lengths, const Batch& given_supports)
      : backend(state_of(context).backend()),
        queries(checked_queries(context, given, lengths, given_supports.clouds())),
        supports(given_supports),
        context_(context),
        result_memory_(given.memory),
        uploaded_supports_(backend, supports.points),
        uploaded_queries_(backend, same_view(given, supports.points) ? *uploaded_supports_ : given) {
    queries.points = *uploaded_queries_;
    supports.points = *uploaded_supports_;
  }

  Call(Context& context, View<const float> given, View<const float> given_supports,
       const SearchOptions& options)
      : Call(context, given, options.query_lengths,
             checked_supports(context, given_supports, options.support_lengths)) {}

  Call(Context& context, View<const float> given, const Lengths& lengths, const detail::IndexState* state)
      : Call(context, given, lengths, indexed_supports(context, state)) {}

  /// `search(View<int32_t>)` fills the caller's table.
  template <class Fill>
  void fill_table(View<int32_t> out, const Fill& search) const {
    check_matrix(backend, out, "the output", queries.points.rows, any_size);
    check_cap(out.cols);
    write_output(backend, out, search);
  }

  template <class Fill>
  Array<int32_t> make_table(int64_t cap, const Fill& search) const {
    check_cap(cap);
    auto table = make_result<int32_t>(context_, result_memory_, queries.points.rows, cap);
    fill_table(table, search);
    return table;
  }

  auto within(float radius) const {
    return [=, this](View<int32_t> table) {
      backend.find_neighbors({queries, supports, radius}, RowOrder::nearest_first, table);
    };
  }
  auto within(float radius, PointIndex& index) const {
    return [=, this, &index](View<int32_t> table) {
      index.find_neighbors(queries, radius, RowOrder::nearest_first, table);
    };
  }
  auto nearest() const {
    return [this](View<int32_t> table) {
      backend.find_nearest(queries, supports, RowOrder::nearest_first, table);
    };
  }
  auto nearest(PointIndex& index) const {
    return
        [this, &index](View<int32_t> table) { index.find_nearest(queries, RowOrder::nearest_first, table); };
  }

  Array<int32_t> padded(float radius, PointIndex& index) const {
    const Array<int32_t> counts = counts_on_host(radius, index);
    const int32_t longest = counts.rows() == 0 ? 0 : std::ranges::max(counts);
    return make_table(std::max(longest, 1), within(radius, index));
  }

  RaggedNeighbors ragged(float radius, PointIndex& index, NeighborOrder order) const {
    require(order == NeighborOrder::nearest_first || order == NeighborOrder::unsorted,
            "there is no order of neighbours with the number {}", static_cast<int>(order));
    const Array<int32_t> counts = counts_on_host(radius, index);
    Array<int64_t> offsets(counts.rows() + 1, 1);
    offsets(0) = 0;
    std::inclusive_scan(counts.begin(), counts.end(), offsets.begin() + 1, std::plus(), int64_t{0});

    auto indices = make_result<int32_t>(context_, result_memory_, offsets(counts.rows()), 1);
    Array<int64_t> uploaded = upload(backend, offsets.view());
    write_output(backend, indices.view(), [&](View<int32_t> out) {
      const RowOrder row_order = order == NeighborOrder::unsorted ? RowOrder::any : RowOrder::nearest_first;
      index.list_neighbors(queries, radius, row_order, uploaded, out);
    });
    return {std::move(result_memory_ == Memory::device ? uploaded : offsets), std::move(indices)};
  }

  Backend& backend;
  Batch queries;
  Batch supports;

 private:
  static void check_cap(int64_t cap) {
    require(cap >= 1, "the most neighbours to keep must be at least 1, but is {}", cap);
  }

  static Batch checked_queries(Context& context, View<const float> points, const Lengths& lengths,
                               int64_t clouds) {
    detail::ContextState& state = state_of(context);
    check_matrix(state.backend(), points, "the queries", any_size, 3);
    const Batch batch{points, cloud_starts(lengths, points.rows, "query lengths", state.cloud_starts[0])};
    require(batch.clouds() == clouds, "the queries are {} clouds, but the supports are {}", batch.clouds(),
            clouds);
    return batch;
  }

  static Batch indexed_supports(Context& context, const detail::IndexState* state) {
    require(state != nullptr, "the index has been moved from");
    require(state->owner == state_of(context).backend().allocator(), "the index belongs to another context");
    return {state->points, state->starts};
  }

  Array<int32_t> counts_on_host(float radius, PointIndex& index) const {
    Array<int32_t> counts(queries.points.rows, 1);
    write_output(backend, counts.view(),
                 [&](View<int32_t> out) { index.count_neighbors(queries, radius, out); });
    return counts;
  }

  Context& context_;
  Memory result_memory_;
  Input<float> uploaded_supports_;
  Input<float> uploaded_queries_;
};

float checked_radius(double radius) { return checked_length(radius, "radius"); }

float checked_radius(double radius, const detail::IndexState& state) {
  const float checked = checked_radius(radius);
  require(checked <= state.radius, "the radius is {}, but the index was made for a radius of at most {}",
          radius, state.radius);
  return checked;
}

}  // namespace

void radius_search(Context& context, View<const float> queries, View<const float> supports, double radius,
                   const SearchOptions& options, View<int32_t> out) {
  const Call call(context, queries, supports, options);
  call.fill_table(out, call.within(checked_radius(radius)));
}

Array<int32_t> radius_search(Context& context, View<const float> queries, View<const float> supports,
                             double radius, int64_t max_neighbors, const SearchOptions& options) {
  const Call call(context, queries, supports, options);
  return call.make_table(max_neighbors, call.within(checked_radius(radius)));
}

void knn_search(Context& context, View<const float> queries, View<const float> supports,
                const SearchOptions& options, View<int32_t> out) {
  const Call call(context, queries, supports, options);
  call.fill_table(out, call.nearest());
}

Array<int32_t> knn_search(Context& context, View<const float> queries, View<const float> supports, int64_t k,
                          const SearchOptions& options) {
  const Call call(context, queries, supports, options);
  return call.make_table(k, call.nearest());
}

Array<int32_t> radius_search_padded(Context& context, View<const float> queries, View<const float> supports,
                                    double radius, const SearchOptions& options) {
  const float checked = checked_radius(radius);
  const Call call(context, queries, supports, options);
  return call.padded(checked, *call.backend.index_points(call.supports, checked));
}

RaggedNeighbors radius_search_ragged(Context& context, View<const float> queries, View<const float> supports,
                                     double radius, const SearchOptions& options, NeighborOrder order) {
  const float checked = checked_radius(radius);
  const Call call(context, queries, supports, options);
  return call.ragged(checked, *call.backend.index_points(call.supports, checked), order);
}

SearchIndex::SearchIndex(Context& context, View<const float> supports, const IndexOptions& options)
    : state_(std::make_unique<detail::IndexState>()) {
  Backend& backend = state_of(context).backend();
  const Batch batch = checked_supports(context, supports, options.lengths);
  state_->radius = options.radius == 0 ? 0 : checked_radius(options.radius);
  state_->points = upload(backend, supports);
  state_->starts.assign(batch.starts.begin(), batch.starts.end());
  state_->owner = backend.allocator();
  state_->index = backend.index_points({state_->points, state_->starts}, state_->radius);
}

SearchIndex::SearchIndex(SearchIndex&& other) noexcept = default;
SearchIndex& SearchIndex::operator=(SearchIndex&& other) noexcept = default;
SearchIndex::~SearchIndex() = default;

Array<int32_t> SearchIndex::knn_search(Context& context, View<const float> queries, int64_t k,
                                       const Lengths& query_lengths) const {
  const Call call(context, queries, query_lengths, state_.get());
  return call.make_table(k, call.nearest(*state_->index));
}

void SearchIndex::knn_search(Context& context, View<const float> queries, const Lengths& query_lengths,
                             View<int32_t> out) const {
  const Call call(context, queries, query_lengths, state_.get());
  call.fill_table(out, call.nearest(*state_->index));
}

Array<int32_t> SearchIndex::radius_search(Context& context, View<const float> queries, double radius,
                                          int64_t max_neighbors, const Lengths& query_lengths) const {
  const Call call(context, queries, query_lengths, state_.get());
  return call.make_table(max_neighbors, call.within(checked_radius(radius, *state_), *state_->index));
}

void SearchIndex::radius_search(Context& context, View<const float> queries, double radius,
                                const Lengths& query_lengths, View<int32_t> out) const {
  const Call call(context, queries, query_lengths, state_.get());
  call.fill_table(out, call.within(checked_radius(radius, *state_), *state_->index));
}

Array<int32_t> SearchIndex::radius_search_padded(Context& context, View<const float> queries, double radius,
                                                 const Lengths& query_lengths) const {
  const Call call(context, queries, query_lengths, state_.get());
  return call.padded(checked_radius(radius, *state_), *state_->index);
}

RaggedNeighbors SearchIndex::radius_search_ragged(Context& context, View<const float> queries, double radius,
                                                  const Lengths& query_lengths, NeighborOrder order) const {
  const Call call(context, queries, query_lengths, state_.get());
  return call.ragged(checked_radius(radius, *state_), *state_->index, order);
}

}  // namespace kpconv
