// Errors are thrown at the call, and give the operation and the actual values.

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "support/checks.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

static_assert(std::derived_from<Error, std::runtime_error>);
static_assert(std::derived_from<OutOfMemory, Error> && std::derived_from<KernelError, Error>);

Array matrix() { return array({0, 1, 2, 3, 4, 5}, {2, 3}); }

TEST(Errors, Shapes) {
  EXPECT_ERROR(array({1, 2, 3}, {2, 2}), "array", "3", "(2, 2)");
  EXPECT_ERROR(zeros({2, -1}), "zeros", "(2, -1)");
  EXPECT_ERROR(zeros(Shape(std::vector(max_ndim + 1, 1))), "16");
  EXPECT_ERROR(matrix().shape(2), "shape", "2");
}

TEST(Errors, SizesThatOverflow) {
  constexpr std::int64_t huge = 10'000'000'000;
  EXPECT_ERROR(ones({huge, huge}), "ones", "10000000000");
  EXPECT_ERROR(zeros({SIZE_MAX}), "zeros");
  EXPECT_ERROR(eye(huge), "eye", "10000000000");
  EXPECT_ERROR(broadcast_to(ones({1}), {huge, huge}), "broadcast_to", "10000000000");
  EXPECT_ERROR(ones({huge, 1}) + ones({huge}), "add", "10000000000");
  EXPECT_ERROR(reshape(matrix(), {huge, huge, -1}), "reshape");
  EXPECT_ERROR(arange(0, 1e30), "arange");
}

TEST(Errors, Ranges) {
  EXPECT_ERROR(arange(0, 5, 0), "arange", "step");
  EXPECT_ERROR(arange(0, nan), "arange", "nan");
  EXPECT_ERROR(arange(0, inf), "arange", "inf");
  EXPECT_ERROR(linspace(0, 1, -2), "linspace", "-2");
  EXPECT_ERROR(eye(-1), "eye", "-1");
}

TEST(Errors, Broadcasting) {
  EXPECT_ERROR(matrix() + zeros({4}), "add", "(2, 3)", "(4,)");
  EXPECT_ERROR(where(zeros({5}), matrix(), 0), "where", "(5,)", "(2, 3)");
  EXPECT_ERROR(broadcast_to(matrix(), {3}), "broadcast_to", "(2, 3)", "(3,)");
  EXPECT_ERROR(broadcast_to(matrix(), {1, 3}), "broadcast_to", "(2, 3)", "(1, 3)");
  EXPECT_ERROR(broadcast_shapes({2}, {0}), "(2,)", "(0,)");
}

TEST(Errors, Views) {
  EXPECT_ERROR(reshape(matrix(), {4, 2}), "reshape", "(2, 3)", "(4, 2)");
  EXPECT_ERROR(reshape(matrix(), {4, -1}), "reshape", "(4, -1)");
  EXPECT_ERROR(reshape(matrix(), {-1, -1}), "reshape", "(-1, -1)");
  EXPECT_ERROR(reshape(matrix(), {-2, -3}), "reshape", "(-2, -3)");
  EXPECT_ERROR(transpose(matrix(), {0}), "transpose", "(0,)");
  EXPECT_ERROR(transpose(matrix(), {1, -1}), "transpose", "(1, -1)");
  EXPECT_ERROR(swapaxes(matrix(), 0, 7), "swapaxes", "7");
  EXPECT_ERROR(slice(matrix(), {0}, {2}, {0}), "slice", "step");
  EXPECT_ERROR(slice(matrix(), {0, 0}, {2}), "slice");
  EXPECT_ERROR(slice(matrix(), {0, 0, 0}, {1, 1, 1}), "slice");
  EXPECT_ERROR(squeeze(matrix(), {1}), "squeeze", "3");
  EXPECT_ERROR(expand_dims(matrix(), {5}), "expand_dims", "5");
}

TEST(Errors, Reductions) {
  EXPECT_ERROR(sum(matrix(), {2}), "sum", "axis 2");
  EXPECT_ERROR(mean(matrix(), {-3}), "mean", "axis -3");
  EXPECT_ERROR(hr::std(matrix(), {0, -2}), "std", "(0, -2)");
  EXPECT_ERROR(logsumexp(matrix(), {9}), "logsumexp", "axis 9");
}

TEST(Errors, Types) {
  EXPECT_ERROR(ones({2}) & 1, "bitwise_and", "float32");
  EXPECT_ERROR(matrix() << 1.5, "left_shift", "float32");
  EXPECT_ERROR(~ones({2}, float16), "invert", "float16");
  EXPECT_ERROR(-ones({2}, bool_), "negative", "bool");
  EXPECT_ERROR(ldexp(ones({2}), ones({2})), "ldexp", "float32");
}

TEST(Errors, Reads) {
  std::vector<int> five(5);
  EXPECT_ERROR(matrix().item<int>(), "item", "(2, 3)");
  EXPECT_ERROR(zeros({0}).item<int>(), "item", "(0,)");
  EXPECT_ERROR(matrix().copy_to(five), "copy_to", "5", "6");
}

TEST(Errors, AnArrayThatHoldsNothing) {
  const Array nothing;
  EXPECT_THROW(static_cast<void>(nothing.shape()), Error);
  EXPECT_THROW(static_cast<void>(nothing.item<int>()), Error);
  EXPECT_THROW(nothing + 1, Error);
  EXPECT_THROW(sum(nothing), Error);
  EXPECT_THROW(transpose(nothing), Error);
  EXPECT_THROW(eval(nothing), Error);
}

TEST(Errors, LeaveTheOperandsUsable) {
  Array x = matrix();
  EXPECT_THROW(x += zeros({4}), Error);
  EXPECT_TRUE(holds(x, int32, {2, 3}, {0, 1, 2, 3, 4, 5}));
}

TEST(Errors, RefusedMemoryCanBeRetried) {
  const Array lazy = ones({1 << 20});
  const Array wanted = lazy + 1;
  {
    const OnlyRoomFor room(1 << 20);
    EXPECT_THROW(eval(lazy + 1), OutOfMemory);
    EXPECT_THROW(eval(wanted), OutOfMemory);
  }
  EXPECT_EQ(wanted.to_vector<float>(), std::vector(1 << 20, 2.0F));
}

TEST(Devices, TheDefaultIsTheOneAskedFor) {
  const char* asked = std::getenv("HEADROOM_DEVICE");
  EXPECT_EQ(default_device(), device(asked == nullptr ? default_device().name() : asked));
  EXPECT_EQ(sum(ones({2}) + 1).device(), default_device());
}

TEST(Devices, AreListedWithTheCpuFirst) {
  const std::vector<Device> listed = devices();
  EXPECT_EQ(listed.at(0).name(), "cpu");
  EXPECT_TRUE(listed[0].supports(float64));
  EXPECT_EQ(std::ranges::count(listed, default_device()), 1);
  for (const Device each : listed) {
    EXPECT_EQ(device(each.name()), each);
    EXPECT_GT(each.info().memory_bytes, 0);
    EXPECT_EQ(each.supports(float64), each.info().float64);
    EXPECT_TRUE(each.supports(float16));
  }
}

TEST(Devices, AskedForByNameAreNeverReplaced) {
  EXPECT_ERROR(device("gpu"), "gpu", "cuda");
  EXPECT_ERROR(device("cuda:99"), "cuda");
  EXPECT_ERROR(device("opencl:-1"), "opencl:-1");
  EXPECT_ERROR(device("opencl:0x"), "opencl:0x");
  for (const AbsentBackend& absent : absent_backends()) {
    EXPECT_ERROR(device(absent.name), absent.name, absent.reason);
    EXPECT_NE(absent.remedy, "");
  }
}

TEST(Devices, TheDefaultCanBeChanged) {
  const Device before = default_device();
  const Array earlier = ones({2});
  set_default_device(device("cpu"));
  EXPECT_EQ(ones({2}).device(), device("cpu"));
  EXPECT_EQ(zeros_like(earlier).device(), before);
  EXPECT_EQ((earlier + 1).device(), before);
  set_default_device(before);
}

TEST(Devices, ArraysMoveOnlyWhenTold) {
  const Device cpu = device("cpu");
  const Array moved = transpose(matrix()).to(cpu);
  EXPECT_EQ(moved.device(), cpu);
  const Array back = (moved * 2).to(default_device());
  EXPECT_EQ(back.device(), default_device());
  EXPECT_TRUE(holds(back, int32, {3, 2}, {0, 6, 2, 8, 4, 10}));
  if (default_device() != cpu) {
    EXPECT_ERROR(moved + back, "add", "cpu", default_device().name());
  }
}

}  // namespace
}  // namespace headroom::test
