#include <kpconv/operators.hpp>

#include "ops/arguments.hpp"

namespace kpconv {
namespace {

Search checked_search(Context& context, View<const float> queries, View<const float> supports, double radius,
                      int64_t cap, const SearchOptions& options) {
  detail::ContextState& state = context.state();
  check_matrix(state.backend(), queries, "the queries", any_size, 3);
  check_matrix(state.backend(), supports, "the supports", any_size, 3);
  require(cap >= 1, "the most neighbours to keep must be at least 1, but is {}", cap);
  const Search search{
      {queries, cloud_starts(options.query_lengths, queries.rows, "query lengths", state.cloud_starts[0])},
      {supports,
       cloud_starts(options.support_lengths, supports.rows, "support lengths", state.cloud_starts[1])},
      checked_length(radius, "radius")};
  require(search.queries.clouds() == search.supports.clouds(),
          "the queries are {} clouds, but the supports are {}", search.queries.clouds(),
          search.supports.clouds());
  return search;
}

void run_search(Backend& backend, Search search, View<int32_t> out) {
  check_matrix(backend, out, "the output", search.queries.points.rows, any_size);
  const View<const float> given = search.queries.points;
  const Input<float> supports(backend, search.supports.points);
  const bool same = same_view(given, search.supports.points);
  const Input<float> queries(backend, same ? *supports : given);
  search.queries.points = *queries;
  search.supports.points = *supports;
  write_output(backend, out,
               [&](View<int32_t> table) { backend.find_neighbors(search, RowOrder::nearest_first, table); });
}

}  // namespace

void radius_search(Context& context, View<const float> queries, View<const float> supports, double radius,
                   const SearchOptions& options, View<int32_t> out) {
  run_search(context.state().backend(), checked_search(context, queries, supports, radius, out.cols, options),
             out);
}

Array<int32_t> radius_search(Context& context, View<const float> queries, View<const float> supports,
                             double radius, int64_t max_neighbors, const SearchOptions& options) {
  const Search search = checked_search(context, queries, supports, radius, max_neighbors, options);
  auto table = make_result<int32_t>(context, queries.memory, queries.rows, max_neighbors);
  run_search(context.state().backend(), search, table);
  return table;
}

}  // namespace kpconv
