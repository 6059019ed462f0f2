#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include <headroom/memory.hpp>

#include "memory/ledger.hpp"

// The host's garbage collectors, which hold arrays that are dead but not yet destroyed.
namespace headroom::exec {

std::uint64_t add_collector(std::function<void(Pressure)> collect);
/// Waits for calls that other threads are making to it.
void remove_collector(std::uint64_t id);

/// Runs them if the memory is filling up and they have not had their share of the time.
/// `about_to_block` says that the caller will wait for the device anyway.
void collect_early(memory::Ledger& ledger, std::uint64_t request, bool about_to_block);

/// Runs them whatever it costs. Returns the bytes freed, or nothing if there are none to run.
std::optional<std::uint64_t> collect_now(memory::Ledger& ledger);

/// The share of wall time that early collection may take; 0 if it is not called for.
/// The figures are those of CUDA.jl.
double time_allowance(double pressure, double share_last_freed, bool about_to_block);

}  // namespace headroom::exec
