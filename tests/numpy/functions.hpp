#pragma once

#include <string>
#include <vector>

#include <headroom/headroom.hpp>

// The public functions and operators, under the names that write_cases.py gives them.
namespace headroom::test {

Array call_function(const std::string& name, const std::vector<Array>& operands);
Array call_reduction(const std::string& name, const Array& x, const Axes& axes);

}  // namespace headroom::test
