#include <array>

#include <headroom/creation.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "expression/function.hpp"

namespace headroom::cli {
namespace {

using In = const Arguments&;
using Reduction = Array (*)(const Array&, const Axes&, bool);
using Spread = Array (*)(const Array&, const Axes&, bool, int);

Axes axes_of(In in, const Array& x) {
  if (in.has("axis")) return in.indices("axis");
  Axes every;
  for (int axis = 0; axis < x.ndim(); ++axis) every.push_back(axis);
  return every;
}

template <Reduction Reduce>
constexpr Function reduction(std::string_view name) {
  return {name, "a, axis=None, *, keepdims=False", [](In in) -> Value {
            const Array x = in.array("a");
            return Reduce(x, axes_of(in, x), in.flag("keepdims"));
          }};
}

/// `dtype=` is the type of both the elements summed and the result.
Value as_asked(In in, const Array& result) {
  return result.astype(in.dtype().value_or(result.dtype()));
}

template <Reduction Reduce>
constexpr Function total(std::string_view name) {
  return {name, "a, axis=None, dtype=None, *, keepdims=False", [](In in) {
            const Array x = in.array("a", in.dtype());
            return as_asked(in, Reduce(x, axes_of(in, x), in.flag("keepdims")));
          }};
}

template <Spread Reduce>
constexpr Function spread(std::string_view name) {
  return {name, "a, axis=None, dtype=None, *, ddof=0, keepdims=False", [](In in) {
            const Array x = in.array("a", in.dtype());
            return as_asked(
                in, Reduce(x, axes_of(in, x), in.flag("keepdims"), in.small_integer("ddof")));
          }};
}

Value converted(In in) { return in.array("a", in.dtype()); }

/// `float32(x)`
template <Dtype To>
constexpr Function cast(std::string_view name) {
  return {name, "a", [](In in) -> Value { return in.array("a", To); }};
}

Value count(std::int64_t number) { return HostNumber(Integer{number}); }

Value filled(In in) {
  if (in["fill_value"].as<HostNumber>() == nullptr) {
    return broadcast_to(in.array("fill_value", in.dtype()), in.shape("shape"));
  }
  return full(in.shape("shape"), in.scalar("fill_value"), in.dtype());
}

Value range(In in) {
  if (!in.has("stop")) return arange(0, in.scalar("start"), in.scalar("step"), in.dtype());
  return arange(in.scalar("start"), in.scalar("stop"), in.scalar("step"), in.dtype());
}

Value transposed(In in) {
  return in.has("axes") ? transpose(in.array("a"), in.indices("axes")) : transpose(in.array("a"));
}

Value squeezed(In in) {
  return in.has("axis") ? squeeze(in.array("a"), in.indices("axis")) : squeeze(in.array("a"));
}

Value sliced(In in) {
  const Indices step = in.has("step") ? in.indices("step") : Indices{};
  return slice(in.array("a"), in.indices("start"), in.indices("stop"), step);
}

constexpr auto table = std::to_array<Function>({
    total<sum>("sum"),
    total<prod>("prod"),
    total<mean>("mean"),
    spread<var>("var"),
    spread<headroom::std>("std"),
    reduction<min>("min"),
    reduction<max>("max"),
    reduction<min>("amin"),
    reduction<max>("amax"),
    reduction<argmin>("argmin"),
    reduction<argmax>("argmax"),
    reduction<any>("any"),
    reduction<all>("all"),
    reduction<logsumexp>("logsumexp"),

    {"reshape", "a, *shape",
     [](In in) -> Value { return reshape(in.array("a"), in.shape("shape")); }},
    {"ravel", "a", [](In in) -> Value { return ravel(in.array("a")); }},
    {"transpose", "a, *axes=None", transposed},
    {"swapaxes", "a, axis1, axis2",
     [](In in) -> Value {
       return swapaxes(in.array("a"), in.small_integer("axis1"), in.small_integer("axis2"));
     }},
    {"slice", "a, start, stop, step=None", sliced},
    {"broadcast_to", "a, shape",
     [](In in) -> Value { return broadcast_to(in.array("a"), in.shape("shape")); }},
    {"broadcast_shapes", "a, b",
     [](In in) { return tuple_of(broadcast_shapes(in.shape("a"), in.shape("b"))); }},
    {"expand_dims", "a, axis",
     [](In in) -> Value { return expand_dims(in.array("a"), in.indices("axis")); }},
    {"squeeze", "a, axis=None", squeezed},

    {"array", "a, dtype=None", converted},
    {"asarray", "a, dtype=None", converted},
    {"zeros", "shape, dtype=None",
     [](In in) -> Value { return zeros(in.shape("shape"), in.dtype().value_or(float32)); }},
    {"ones", "shape, dtype=None",
     [](In in) -> Value { return ones(in.shape("shape"), in.dtype().value_or(float32)); }},
    {"full", "shape, fill_value, dtype=None", filled},
    {"zeros_like", "a, dtype=None",
     [](In in) -> Value { return zeros_like(in.array("a", in.dtype())); }},
    {"ones_like", "a, dtype=None",
     [](In in) -> Value { return ones_like(in.array("a", in.dtype())); }},
    {"full_like", "a, fill_value, dtype=None",
     [](In in) -> Value { return full_like(in.array("a", in.dtype()), in.scalar("fill_value")); }},
    {"arange", "start, stop=None, step=1, dtype=None", range},
    {"linspace", "start, stop, num=50, *, dtype=None",
     [](In in) -> Value {
       return linspace(in.real("start"), in.real("stop"), in.integer("num"),
                       in.dtype().value_or(float32));
     }},
    {"eye", "N, *, dtype=None",
     [](In in) -> Value { return eye(in.integer("N"), in.dtype().value_or(float32)); }},

    {"astype", "a, dtype", converted},
    cast<bool_>("bool"),
    cast<int8>("int8"),
    cast<int16>("int16"),
    cast<int32>("int32"),
    cast<int64>("int64"),
    cast<uint8>("uint8"),
    cast<uint16>("uint16"),
    cast<uint32>("uint32"),
    cast<uint64>("uint64"),
    cast<float16>("float16"),
    cast<float32>("float32"),
    cast<float64>("float64"),

    {"shape", "a", [](In in) { return tuple_of(in.array("a").shape()); }},
    {"size", "a", [](In in) { return count(in.array("a").size()); }},
    {"ndim", "a", [](In in) { return count(in.array("a").ndim()); }},
    {"result_type", "a", [](In in) -> Value { return in.array("a").dtype(); }},
});

}  // namespace

std::span<const Function> array_functions() { return table; }

}  // namespace headroom::cli
