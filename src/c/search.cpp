#include "c/handles.hpp"

using namespace kpconv;
using namespace kpconv::c;

struct kpconv_index {
  std::shared_ptr<Session> session;
  SearchIndex index;
};

namespace {

struct Search {
  Search(const kpconv_matrix* given_queries, const kpconv_search_options* given)
      : queries(view(given_queries, "the queries")) {
    const auto options = read_options(given);
    lengths = {vector_of(&options.query_lengths, "the query lengths"),
               vector_of(&options.support_lengths, "the support lengths")};
    order = options.unsorted != 0 ? NeighborOrder::unsorted : NeighborOrder::nearest_first;
  }

  View<const float> queries;
  SearchOptions lengths;
  NeighborOrder order;
};

struct IndexSearch : Search {
  IndexSearch(const kpconv_index* handle, const kpconv_matrix* given_queries,
              const kpconv_search_options* given)
      : Search(given_queries, given), index(required(handle, "the index").index), call(handle->session) {
    check_argument(lengths.support_lengths.empty(), "the support lengths", "are fixed when an index is made");
  }

  const SearchIndex& index;
  InUse call;
};

View<const float> supports_of(const kpconv_matrix* supports) { return view(supports, "the supports"); }
View<int32_t> output_table(const kpconv_matrix* out) { return view<int32_t>(out, "the output"); }

kpconv_ragged_neighbors ragged_of(Storage& storage, RaggedNeighbors found) {
  return {storage.matrix(std::move(found.offsets)), storage.matrix(std::move(found.indices))};
}

template <class Coordinate>
kpconv_subsampled subsampled_of(Storage& storage, Subsampled<Coordinate> found) {
  return {storage.matrix(std::move(found.points)), storage.list<kpconv_int64s>(std::move(found.lengths)),
          storage.matrix(std::move(found.features)), storage.matrix(std::move(found.labels)),
          storage.matrix(std::move(found.inverse))};
}

}  // namespace

kpconv_status kpconv_grid_subsample(kpconv_context* context, const kpconv_matrix* points, double cell,
                                    const kpconv_subsample_options* options,
                                    const kpconv_subsampled** result) {
  return give_result(result, [&](Storage& storage) {
    const auto given = read_options(options);
    const SubsampleOptions extras{vector_of(&given.lengths, "the lengths"),
                                  optional_view(given.features, "the features"),
                                  optional_view<int32_t>(given.labels, "the labels")};
    const auto subsample = [&](auto of) {
      return subsampled_of(storage, grid_subsample(InUse(context), of, cell, extras));
    };
    return required(points, "the points").type == KPCONV_FLOAT64
               ? subsample(view<const double>(points, "the points"))
               : subsample(view<const float>(points, "the points"));
  });
}

kpconv_status kpconv_radius_search(kpconv_context* context, const kpconv_matrix* queries,
                                   const kpconv_matrix* supports, double radius,
                                   const kpconv_search_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    const Search search(queries, options);
    radius_search(InUse(context), search.queries, supports_of(supports), radius, search.lengths,
                  output_table(out));
  });
}

kpconv_status kpconv_knn_search(kpconv_context* context, const kpconv_matrix* queries,
                                const kpconv_matrix* supports, const kpconv_search_options* options,
                                const kpconv_matrix* out) {
  return guarded([&] {
    const Search search(queries, options);
    knn_search(InUse(context), search.queries, supports_of(supports), search.lengths, output_table(out));
  });
}

kpconv_status kpconv_radius_search_padded(kpconv_context* context, const kpconv_matrix* queries,
                                          const kpconv_matrix* supports, double radius,
                                          const kpconv_search_options* options,
                                          const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    const Search search(queries, options);
    return storage.matrix(
        radius_search_padded(InUse(context), search.queries, supports_of(supports), radius, search.lengths));
  });
}

kpconv_status kpconv_radius_search_ragged(kpconv_context* context, const kpconv_matrix* queries,
                                          const kpconv_matrix* supports, double radius,
                                          const kpconv_search_options* options,
                                          const kpconv_ragged_neighbors** result) {
  return give_result(result, [&](Storage& storage) {
    const Search search(queries, options);
    return ragged_of(storage, radius_search_ragged(InUse(context), search.queries, supports_of(supports),
                                                   radius, search.lengths, search.order));
  });
}

kpconv_status kpconv_index_create(kpconv_context* context, const kpconv_matrix* supports,
                                  const kpconv_int64s* lengths, double radius, kpconv_index** index) {
  return give_handle(index, [&] {
    const InUse call(context);
    return kpconv_index{
        call.session, SearchIndex(call, supports_of(supports), {vector_of(lengths, "the lengths"), radius})};
  });
}

void kpconv_index_destroy(kpconv_index* index) { delete index; }

kpconv_status kpconv_index_radius_search(kpconv_index* index, const kpconv_matrix* queries, double radius,
                                         const kpconv_search_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    const IndexSearch search(index, queries, options);
    search.index.radius_search(search.call, search.queries, radius, search.lengths.query_lengths,
                               output_table(out));
  });
}

kpconv_status kpconv_index_knn_search(kpconv_index* index, const kpconv_matrix* queries,
                                      const kpconv_search_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    const IndexSearch search(index, queries, options);
    search.index.knn_search(search.call, search.queries, search.lengths.query_lengths, output_table(out));
  });
}

kpconv_status kpconv_index_radius_search_padded(kpconv_index* index, const kpconv_matrix* queries,
                                                double radius, const kpconv_search_options* options,
                                                const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    const IndexSearch search(index, queries, options);
    return storage.matrix(
        search.index.radius_search_padded(search.call, search.queries, radius, search.lengths.query_lengths));
  });
}

kpconv_status kpconv_index_radius_search_ragged(kpconv_index* index, const kpconv_matrix* queries,
                                                double radius, const kpconv_search_options* options,
                                                const kpconv_ragged_neighbors** result) {
  return give_result(result, [&](Storage& storage) {
    const IndexSearch search(index, queries, options);
    return ragged_of(storage, search.index.radius_search_ragged(search.call, search.queries, radius,
                                                                search.lengths.query_lengths, search.order));
  });
}

kpconv_status kpconv_farthest_point_sample(kpconv_context* context, const kpconv_matrix* points,
                                           const kpconv_int64s* counts,
                                           const kpconv_farthest_point_options* options,
                                           const kpconv_matrix* out) {
  return guarded([&] {
    const auto given = read_options(options);
    farthest_point_sample(InUse(context), view(points, "the points"), vector_of(counts, "the counts"),
                          {vector_of(&given.lengths, "the lengths"), vector_of(&given.starts, "the starts")},
                          output_table(out));
  });
}
