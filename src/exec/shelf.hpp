#pragma once

#include <array>
#include <mutex>
#include <utility>

#include "base/digest.hpp"
#include "base/immortal.hpp"
#include "base/spin_lock.hpp"

namespace headroom::exec {

/// A small cache whose values are lent out whole, so that a borrower may change them with no copy
/// and no lock. There is one for each type.
template <class Value>
class Shelf {
 public:
  /// An empty value if there is none.
  static Value borrow(const Digest& key) {
    const std::lock_guard guard(instance().lock_);
    Entry& entry = instance().entry_for(key);
    return entry.key == key ? std::exchange(entry.value, {}) : Value{};
  }

  /// `value` is left with what it displaced.
  static void put_back(const Digest& key, Value& value) {
    const std::lock_guard guard(instance().lock_);
    Entry& entry = instance().entry_for(key);
    entry.key = key;
    std::swap(entry.value, value);
  }

 private:
  struct Entry {
    Digest key;
    Value value;
  };

  static Shelf& instance() {
    static const Immortal<Shelf> shelf;
    return *shelf;
  }
  Entry& entry_for(const Digest& key) { return entries_[key.low % entries_.size()]; }

  SpinLock lock_;
  std::array<Entry, 256> entries_;
};

}  // namespace headroom::exec
