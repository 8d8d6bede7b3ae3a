#include "operators/devices.hpp"
#include "operators/placed.hpp"

namespace kpconv::test {
namespace {

/// Counts the work that a handle saves.
class Counting final : public IndexingOps, public GemmOps {
 public:
  static std::shared_ptr<Counting> in(Context& context) {
    Backend& backend = backend_of(context);
    auto counting = std::make_shared<Counting>();
    counting->indexing_ = std::exchange(backend.indexing, counting);
    counting->gemm_ = std::exchange(backend.gemm, counting);
    return counting;
  }

  int64_t find_bad_row(const TableArgs& args) override { return ++checks, indexing_->find_bad_row(args); }
  Cells reverse_table(const TableArgs& args) override { return ++reversals, indexing_->reverse_table(args); }
  PackedMatrix pack_weights(const PackWeightsArgs& args) override {
    return ++packings, gemm_->pack_weights(args);
  }

  void gather_rows(const GatherRowsArgs& args) override { indexing_->gather_rows(args); }
  void copy_columns(const CopyColumnsArgs& args) override { indexing_->copy_columns(args); }
  void convert(const ConvertArgs& args) override { indexing_->convert(args); }
  void argmax(const ArgmaxArgs& args) override { indexing_->argmax(args); }
  void linear(const LinearArgs& args) override { gemm_->linear(args); }
  void transpose(const TransposeArgs& args) override { gemm_->transpose(args); }
  void multiply_transposed(const MultiplyTransposedArgs& args) override { gemm_->multiply_transposed(args); }

  int checks = 0, reversals = 0, packings = 0;

 private:
  std::shared_ptr<IndexingOps> indexing_;
  std::shared_ptr<GemmOps> gemm_;
};

struct SmallLayer {
  const Floats points = random_floats(30, 3, 1, 1), features = random_floats(30, 6, 1, 2);
  const Floats kernel = random_floats(3, 3, 1, 3), weights = random_floats(18, 5, 1, 4);
  const Ints neighbors = random_table(30, 4, 30, 5);

  /// The result, and beside it the features' gradient.
  Floats run(Context& context, View<const int32_t> rows, View<const float> factors) const {
    Floats both(30, 11);
    const View<float> result(both.data(), 30, 5, 11);
    convolve(context, view(points), view(points), rows, view(features), view(kernel), factors, 1, {}, result);
    convolve_backward(context, view(points), view(points), rows, view(features), view(kernel), factors, 1, {},
                      result, {.features = {both.data() + 5, 30, 6, 11}});
    return both;
  }
};

}  // namespace

TEST_CASE_METHOD(SmallLayer, "prepared: repeated calls neither check nor pack nor reverse again") {
  on_every_backend([&](Context& context) {
    const Floats expected = run(context, view(neighbors), view(weights));
    const auto counted = Counting::in(context);
    const NeighborTable rows(context, view(neighbors), 30);
    const PackedWeights packed(context, view(weights), 3);
    check_equal(run(context, rows, packed), expected);
    check_equal(run(context, rows, packed), expected);
    CHECK(counted->checks == 1);
    CHECK(counted->reversals == 1);
    CHECK(counted->packings == 1);
    run(context, view(neighbors), view(weights));
    CHECK(std::array{counted->checks, counted->reversals, counted->packings} == std::array{3, 2, 2});
  });
}

TEST_CASE_METHOD(SmallLayer, "prepared: a handle vouches only for what was checked") {
  on_every_backend([&](Context& context) {
    check_error(ErrorCode::invalid_argument, {"out of range for 9"},
                [&] { NeighborTable(context, view(neighbors), 9); });
    check_error(ErrorCode::invalid_argument, {"18 rows", "4 kernel"},
                [&] { PackedWeights(context, view(weights), 4); });
    const NeighborTable rows(context, view(neighbors), 30);
    const std::vector<float> more(size_t{31} * 6);
    for (const int64_t supports : {9, 31}) {
      check_error(ErrorCode::invalid_argument, {"made for 30 supports"}, [&] {
        max_pool(context, {more.data(), supports, 6}, rows);
      });
    }
    // Packed as a linear layer's, they are packed again for three kernel points.
    const PackedWeights flat(context, view(weights));
    check_equal(run(context, rows, flat), run(context, view(neighbors), view(weights)));
  });
}

TEST_CASE_METHOD(SmallLayer, "prepared: a handle is a copy that outlives its array and its context") {
  Context other("cpu");
  std::optional<Context> first("cpu");
  Ints changing = neighbors;
  const NeighborTable rows(*first, view(changing), 30);
  const PackedWeights packed(*first, view(weights), 3);
  changing.setConstant(99);
  run(*first, rows, packed);
  first.reset();
  check_equal(run(other, rows, packed), run(other, view(neighbors), view(weights)));
}

TEST_CASE_METHOD(SmallLayer, "a kernel that has only float32 refuses another element type") {
  on_every_backend([&](Context& context) {
    Placed<float> values(context, features);
    Placed<int32_t> out(context, Ints::Zero(30, 1));
    Features other = *values;
    other.type = ElementType::bfloat16;
    check_error(ErrorCode::unsupported, {"bfloat16"}, [&] {
      backend_of(context).indexing->argmax({other, *out});
    });
  });
}

}  // namespace kpconv::test
