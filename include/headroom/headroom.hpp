#pragma once

#include <headroom/array.hpp>
#include <headroom/counters.hpp>
#include <headroom/creation.hpp>
#include <headroom/device.hpp>
#include <headroom/dtype.hpp>
#include <headroom/error.hpp>
#include <headroom/io.hpp>
#include <headroom/math.hpp>
#include <headroom/memory.hpp>
#include <headroom/operators.hpp>
#include <headroom/reductions.hpp>
#include <headroom/scalar.hpp>
#include <headroom/shape.hpp>
#include <headroom/version.hpp>
#include <headroom/views.hpp>
