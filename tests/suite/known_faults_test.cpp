// Kinds of fault that users of other array libraries have reported.

#include <thread>

#ifdef __linux__
#include <malloc.h>
#endif

#include "support/checks.hpp"

namespace headroom::test {
namespace {

TEST(Aliasing, ALazyArrayMeetsItsOwnTranspose) {
  const Array lazy = array({1, 2, 3, 4}, {2, 2}) * 10;
  EXPECT_TRUE(holds(lazy - transpose(lazy), int32, {2, 2}, {0, -10, 10, 0}));
}

TEST(Aliasing, AnArrayIsReplacedByASumWithItsTranspose) {
  constexpr int n = 300;
  for (const bool evaluate_each_step : {false, true}) {
    Array a = reshape(arange(n * n), {n, n});
    eval(a);
    for (int step = 0; step < 3; ++step) {
      a = a + transpose(a);
      if (evaluate_each_step) eval(a);
    }
    const auto values = a.to_vector<int>();
    for (int i = 0; i < n * n; ++i) ASSERT_EQ(values[i], 4 * (i + i % n * n + i / n)) << "at " << i;
  }
}

TEST(KernelIdentity, DependsOnWhichOperandGoesWhere) {
  const Array d = array({2, 3});
  const Array e = array({5, 7});
  EXPECT_TRUE(holds(d * e - e, int32, {2}, {5, 14}));
  EXPECT_TRUE(holds(d * e - d, int32, {2}, {8, 18}));
  EXPECT_TRUE(holds(d * d - d, int32, {2}, {2, 6}));
}

TEST(ArgumentLimits, OneExpressionOverAHundredArrays) {
  Array total = zeros({2}, int32);
  for (int i = 1; i <= 100; ++i) total = array({i, i * i}) - total;
  EXPECT_TRUE(holds(total, int32, {2}, {50, 5050}));
}

TEST(ArgumentLimits, AHundredResultsAtOnce) {
  const Array x = array({1, 2});
  std::vector<Array> multiples(100);
  for (int i = 0; i < 100; ++i) multiples[i] = x * (i + 3);
  eval(multiples);
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(holds(multiples[i], int32, {2}, {i + 3, 2 * i + 6}));
}

TEST(HugeSums, OfABillionOnes) { EXPECT_EQ(sum(ones({1'000'000'000})).item<float>(), 1e9F); }

TEST(HugeSums, OfMoreThanTwoToThe31Elements) {
  constexpr std::int64_t rows = (1 << 19) + 1;
  const Array row = array(std::vector(4096, 1.0F));
  EXPECT_EQ(sum(broadcast_to(row, {rows, 4096})).item<double>(), 4096.0 * rows);
}

TEST(WideOffsets, InAViewOfFewElements) {
  constexpr std::int64_t far = 1LL << 31;
  const Array line = arange(4 * far);
  EXPECT_TRUE(holds(slice(line, {1}, {4 * far}, {far}), int64, {4},
                    {1, far + 1, 2 * far + 1, 3 * far + 1}));
  EXPECT_TRUE(holds(slice(line, {-1}, {-3}, {-1}), int64, {2}, {4 * far - 1, 4 * far - 2}));

  // 2^32 leaves 1 when divided by 3, so an index cut to 32 bits picks the wrong element.
  const Array repeated = ravel(broadcast_to(array({10, 11, 12}), {far, 3}));
  EXPECT_TRUE(holds(slice(repeated, {2 * far}, {2 * far + 3}), int32, {3}, {11, 12, 10}));
}

TEST(Extremes, NaNWinsAndTheFirstOfEqualsIsChosen) {
  // Long rows, so that the candidates fall to different lanes and groups.
  constexpr int n = 70'001;
  std::vector<float> values(std::size_t{3} * n, 1);
  for (const int at : {n - 1, 40'000, 257}) values[at] = 2;
  for (const int at : {n - 2, 33'000}) values[at] = 0;
  for (const int at : {n - 1, 50'000}) values[n + at] = nan;
  values[n + 3] = inf;
  values[n + 4] = -inf;

  const Array x = array(values, {3, n});
  EXPECT_TRUE(holds(max(x, {1}), float32, {3}, {2, nan, 1}));
  EXPECT_TRUE(holds(min(x, {1}), float32, {3}, {0, nan, 1}));
  EXPECT_TRUE(holds(argmax(x, {1}), int64, {3}, {257, 50'000, 0}));
  EXPECT_TRUE(holds(argmin(x, {1}), int64, {3}, {33'000, 50'000, 0}));
  EXPECT_TRUE(holds(argmax(array(std::vector(3 * n, -inf), {3, n}), {1}), int64, {3}, {0, 0, 0}));
}

TEST(EmptyAxes, PassThroughElementwiseWorkAndViews) {
  const Array empty = array(std::vector<float>{}, {0, 3});
  EXPECT_TRUE(holds(exp(empty) + ones({3}), float32, {0, 3}, {}));
  EXPECT_TRUE(holds(where(empty > 0, empty, 1).astype(int8), int8, {0, 3}, {}));
  EXPECT_TRUE(holds(transpose(empty), float32, {3, 0}, {}));
  EXPECT_TRUE(holds(reshape(empty, {5, -1}), float32, {5, 0}, {}));
  EXPECT_TRUE(holds(ravel(empty), float32, {0}, {}));
  EXPECT_TRUE(holds(slice(empty, {5, 1}, {-5, 9}, {-1, 1}), float32, {0, 2}, {}));
  EXPECT_TRUE(holds(broadcast_to(ones({1}), {0}), float32, {0}, {}));
  EXPECT_TRUE(holds(squeeze(expand_dims(empty, {1})), float32, {0, 3}, {}));
  EXPECT_TRUE(holds(empty.to(device("cpu")), float32, {0, 3}, {}));
  EXPECT_ERROR(reshape(empty, {0, -1}), "reshape");
}

TEST(EmptyAxes, ReduceToTheIdentity) {
  const Array empty = zeros({0, 2});
  EXPECT_TRUE(holds(sum(empty), float32, {}, {0}));
  EXPECT_TRUE(holds(sum(empty, {1}), float32, {0}, {}));
  const auto results =
      std::tuple(sum(empty, {0}), prod(empty, {0}), any(empty, {0}), all(empty, {0}),
                 mean(empty, {0}), var(empty, {0}), hr::std(empty, {0}), logsumexp(empty, {0}));
  eval(results);
  EXPECT_TRUE(holds(get<0>(results), float32, {2}, {0, 0}));
  EXPECT_TRUE(holds(get<1>(results), float32, {2}, {1, 1}));
  EXPECT_TRUE(holds(get<2>(results), bool_, {2}, {false, false}));
  EXPECT_TRUE(holds(get<3>(results), bool_, {2}, {true, true}));
  EXPECT_TRUE(holds(get<4>(results), float32, {2}, {nan, nan}));
  EXPECT_TRUE(holds(get<5>(results), float32, {2}, {nan, nan}));
  EXPECT_TRUE(holds(get<6>(results), float32, {2}, {nan, nan}));
  EXPECT_TRUE(holds(get<7>(results), float32, {2}, {-inf, -inf}));
}

TEST(EmptyAxes, HaveNoExtreme) {
  const Array empty = zeros({0, 2});
  EXPECT_ERROR(max(empty), "max", "(0, 2)");
  EXPECT_ERROR(min(empty, {0}), "min", "(0, 2)");
  EXPECT_ERROR(argmax(empty, {0}), "argmax", "(0, 2)");
  EXPECT_ERROR(argmin(empty), "argmin", "(0, 2)");
  EXPECT_TRUE(holds(max(empty, {1}), float32, {0}, {}));
  EXPECT_TRUE(holds(argmin(empty, {1}, true), int64, {0, 1}, {}));
}

/// The graph lives on the heap, which the ledger does not see. 0 where there is no way to ask.
std::int64_t heap_bytes() {
  synchronize();
#ifdef __GLIBC__
  return static_cast<std::int64_t>(mallinfo2().uordblks);
#else
  return 0;
#endif
}

Array count_up(Array x, int updates) {
  for (int update = 0; update < updates; ++update) x += 1;
  return x;
}

TEST(LongChains, StayBoundedWithoutEval) {
  const Meter meter;
  Array x = count_up(array({0, 5}), 100'000);
  const std::int64_t heap_half_way = heap_bytes();
  x = count_up(x, 100'000);
  EXPECT_LT(heap_bytes() - heap_half_way, 4 << 20);
  EXPECT_TRUE(holds(x, int32, {2}, {200'000, 200'005}));
  EXPECT_LE(meter.kernels(), 5);
  EXPECT_LT(meter.peak(), 1 << 20);
}

TEST(LongChains, CanBeDroppedUnread) {
  const Meter meter;
  count_up(array({0, 5}), 200'000);
  synchronize();
  EXPECT_EQ(meter.live(), 0);
}

TEST(LongChains, OfViews) {
  const Meter meter;
  Array x = array({0, 1, 2, 3, 4, 5}, {2, 3}) + 1;
  for (int update = 0; update < 200'001; ++update) x = transpose(x);
  EXPECT_TRUE(holds(x, int32, {3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_LE(meter.kernels(), 5);
}

void on_eight_threads(const std::function<void(int)>& work) {
  std::vector<std::thread> threads(8);
  for (int i = 0; i < 8; ++i) threads[i] = std::thread([&, i] { EXPECT_NO_THROW(work(i)); });
  for (std::thread& thread : threads) thread.join();
}

TEST(Threads, ComputeAtOnceWithTheSameAndDifferentKernels) {
  constexpr std::int64_t n = 100'000;
  on_eight_threads([&](int thread) {
    for (int round = 0; round < 20; ++round) {
      const Array x = array(std::vector<std::int64_t>(n, thread + round));
      const Array y = thread % 2 == 0 ? x * 7 : x - 7;
      const int each = thread % 2 == 0 ? (thread + round) * 7 : thread + round - 7;
      EXPECT_EQ(sum(y).item<std::int64_t>(), n * each);
    }
  });
}

TEST(Threads, ShareALazyArray) {
  constexpr std::int64_t n = 100'000;
  for (int round = 0; round < 20; ++round) {
    const Array shared = array(std::vector<std::int64_t>(n, round)) - 7;
    on_eight_threads([&](int thread) {
      if (thread % 2 == 0) eval(shared);
      EXPECT_EQ(sum(shared * thread).item<std::int64_t>(), n * (round - 7) * thread);
    });
  }
}

}  // namespace
}  // namespace headroom::test
