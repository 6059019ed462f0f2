#pragma once

#include <array>

// The error function in float32, as minimax fits with the highest power first.
namespace headroom::ir::erf_fit {

/// Up to 1, erf(x) is x + x near(x^2).
inline constexpr std::array near{7.806903e-05F,  -7.997853e-04F,  5.187162e-03F, -2.6853347e-02F,
                                 1.1283579e-01F, -3.7612626e-01F, 1.2837917e-01F};
/// From there it is 1 - 2^(x far(x) - x).
inline constexpr std::array far{3.0990026e-04F,  -4.6480894e-03F, 3.305537e-02F,
                                -1.5191156e-01F, -9.1710854e-01F, -6.281138e-01F};
/// And from here it rounds to 1.
inline constexpr float end = 4;

}  // namespace headroom::ir::erf_fit
