#include <algorithm>
#include <numeric>

#include <kpconv/search.hpp>

#include "ops/call.hpp"

namespace kpconv {

struct detail::IndexState {
  Array<float> points;
  std::vector<int64_t> starts;
  float radius = 0;
  std::shared_ptr<Allocator> owner;  ///< Tells its context from any other, even once that is gone.
  std::shared_ptr<PointIndex> index;
};

namespace {

Batch supports_of(Call& call, View<const float> supports, const Lengths& lengths) {
  return {call.points(supports, "the supports"),
          cloud_starts(lengths, supports.rows, "support lengths", call.state.cloud_starts[1])};
}

class SearchCall : public Call {
 public:
  SearchCall(Context& caller, View<const float> given, View<const float> given_supports,
             const SearchOptions& options)
      : Call(caller), result_memory_(given.memory) {
    supports = supports_of(*this, given_supports, options.support_lengths);
    take_queries(given, options.query_lengths);
  }

  SearchCall(Context& caller, View<const float> given, const Lengths& lengths,
             const detail::IndexState* index)
      : Call(caller), result_memory_(given.memory) {
    require(index != nullptr, "the index has been moved from");
    require(index->owner == backend.allocator(), "the index belongs to another context");
    supports = {index->points, index->starts};
    take_queries(given, lengths);
  }

  /// `search(View<int32_t>)` fills the caller's table.
  template <class Fill>
  void fill_table(View<int32_t> out, const Fill& search) {
    out = output(out, "the output", queries.points.rows, any_size);
    check_cap(out.cols);
    if (out.rows > 0) search(out);
    finish();
  }

  template <class Fill>
  Array<int32_t> make_table(int64_t cap, const Fill& search) {
    check_cap(cap);
    auto made = make_result<int32_t>(context, result_memory_, queries.points.rows, cap);
    fill_table(made, search);
    return made;
  }

  auto within(float radius) const {
    return [=, this](View<int32_t> out) {
      backend.search->find_neighbors({{queries, supports, radius}, RowOrder::nearest_first, out});
    };
  }
  auto within(float radius, PointIndex& index) const {
    return [=, this, &index](View<int32_t> out) {
      index.find_neighbors(queries, radius, RowOrder::nearest_first, out);
    };
  }
  auto nearest() const {
    return [this](View<int32_t> out) {
      backend.search->find_nearest({queries, supports, RowOrder::nearest_first, out});
    };
  }
  auto nearest(PointIndex& index) const {
    return [this, &index](View<int32_t> out) { index.find_nearest(queries, RowOrder::nearest_first, out); };
  }

  Array<int32_t> padded(float radius, PointIndex& index) {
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

    auto indices = make_result<int32_t>(context, result_memory_, offsets(counts.rows()), 1);
    Array<int64_t> uploaded = upload(backend, offsets.view());
    write_output(backend, indices.view(), [&](View<int32_t> out) {
      const RowOrder row_order = order == NeighborOrder::unsorted ? RowOrder::any : RowOrder::nearest_first;
      index.list_neighbors(queries, radius, row_order, uploaded, out);
    });
    return {std::move(result_memory_ == Memory::device ? uploaded : offsets), std::move(indices)};
  }

  Batch queries;
  Batch supports;

 private:
  static void check_cap(int64_t cap) {
    require(cap >= 1, "the most neighbours to keep must be at least 1, but is {}", cap);
  }

  void take_queries(View<const float> given, const Lengths& lengths) {
    queries = {points(given, "the queries"),
               cloud_starts(lengths, given.rows, "query lengths", state.cloud_starts[0])};
    require(queries.clouds() == supports.clouds(), "the queries are {} clouds, but the supports are {}",
            queries.clouds(), supports.clouds());
  }

  Array<int32_t> counts_on_host(float radius, PointIndex& index) const {
    Array<int32_t> counts(queries.points.rows, 1);
    write_output(backend, counts.view(),
                 [&](View<int32_t> out) { index.count_neighbors(queries, radius, out); });
    return counts;
  }

  Memory result_memory_;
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
  SearchCall call(context, queries, supports, options);
  call.fill_table(out, call.within(checked_radius(radius)));
}

Array<int32_t> radius_search(Context& context, View<const float> queries, View<const float> supports,
                             double radius, int64_t max_neighbors, const SearchOptions& options) {
  SearchCall call(context, queries, supports, options);
  return call.make_table(max_neighbors, call.within(checked_radius(radius)));
}

void knn_search(Context& context, View<const float> queries, View<const float> supports,
                const SearchOptions& options, View<int32_t> out) {
  SearchCall call(context, queries, supports, options);
  call.fill_table(out, call.nearest());
}

Array<int32_t> knn_search(Context& context, View<const float> queries, View<const float> supports, int64_t k,
                          const SearchOptions& options) {
  SearchCall call(context, queries, supports, options);
  return call.make_table(k, call.nearest());
}

Array<int32_t> radius_search_padded(Context& context, View<const float> queries, View<const float> supports,
                                    double radius, const SearchOptions& options) {
  const float checked = checked_radius(radius);
  SearchCall call(context, queries, supports, options);
  return call.padded(checked, *call.backend.search->index_points({call.supports, checked}));
}

RaggedNeighbors radius_search_ragged(Context& context, View<const float> queries, View<const float> supports,
                                     double radius, const SearchOptions& options, NeighborOrder order) {
  const float checked = checked_radius(radius);
  SearchCall call(context, queries, supports, options);
  return call.ragged(checked, *call.backend.search->index_points({call.supports, checked}), order);
}

SearchIndex::SearchIndex(Context& context, View<const float> supports, const IndexOptions& options)
    : state_(std::make_unique<detail::IndexState>()) {
  Call call(context);
  Backend& backend = call.backend;
  const Batch batch = supports_of(call, supports, options.lengths);
  state_->radius = options.radius == 0 ? 0 : checked_radius(options.radius);
  state_->points = upload(backend, batch.points);
  state_->starts.assign(batch.starts.begin(), batch.starts.end());
  state_->owner = backend.allocator();
  state_->index = backend.search->index_points({{state_->points, state_->starts}, state_->radius});
}

SearchIndex::SearchIndex(SearchIndex&& other) noexcept = default;
SearchIndex& SearchIndex::operator=(SearchIndex&& other) noexcept = default;
SearchIndex::~SearchIndex() = default;

Array<int32_t> SearchIndex::knn_search(Context& context, View<const float> queries, int64_t k,
                                       const Lengths& query_lengths) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  return call.make_table(k, call.nearest(*state_->index));
}

void SearchIndex::knn_search(Context& context, View<const float> queries, const Lengths& query_lengths,
                             View<int32_t> out) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  call.fill_table(out, call.nearest(*state_->index));
}

Array<int32_t> SearchIndex::radius_search(Context& context, View<const float> queries, double radius,
                                          int64_t max_neighbors, const Lengths& query_lengths) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  return call.make_table(max_neighbors, call.within(checked_radius(radius, *state_), *state_->index));
}

void SearchIndex::radius_search(Context& context, View<const float> queries, double radius,
                                const Lengths& query_lengths, View<int32_t> out) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  call.fill_table(out, call.within(checked_radius(radius, *state_), *state_->index));
}

Array<int32_t> SearchIndex::radius_search_padded(Context& context, View<const float> queries, double radius,
                                                 const Lengths& query_lengths) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  return call.padded(checked_radius(radius, *state_), *state_->index);
}

RaggedNeighbors SearchIndex::radius_search_ragged(Context& context, View<const float> queries, double radius,
                                                  const Lengths& query_lengths, NeighborOrder order) const {
  SearchCall call(context, queries, query_lengths, state_.get());
  return call.ragged(checked_radius(radius, *state_), *state_->index, order);
}

}  // namespace kpconv
