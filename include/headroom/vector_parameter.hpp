#pragma once

#include <initializer_list>
#include <utility>
#include <variant>
#include <vector>

#include <headroom/buffer.hpp>
#include <headroom/distribution.hpp>

namespace headroom {

/// A parameter that is several numbers: a list of host numbers or `Var`s, a `Buffer` inside a
/// kernel, or an array outside one. An array holds them along its last axis (a matrix, its last
/// two); any axes before that give each element its own.
class VectorParameter {
 public:
  using List = std::vector<Parameter>;

  VectorParameter(std::initializer_list<Parameter> items) : value_(List(items)) {}
  template <class Item>
    requires Number<Item> || std::same_as<Item, Var>
  VectorParameter(const std::vector<Item>& items) : value_(List(items.begin(), items.end())) {}
  VectorParameter(Array array) : value_(std::move(array)) {}
  VectorParameter(const Buffer& buffer) : value_(buffer) {}

  [[nodiscard]] const List* list() const { return std::get_if<List>(&value_); }
  [[nodiscard]] const Array* array() const { return std::get_if<Array>(&value_); }
  [[nodiscard]] const Buffer* buffer() const { return std::get_if<Buffer>(&value_); }

 private:
  std::variant<List, Array, Buffer> value_;
};

}  // namespace headroom
