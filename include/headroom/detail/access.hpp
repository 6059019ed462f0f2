#pragma once

// The compiled core's types, which the public handles only point to.
namespace headroom {
namespace detail {
struct Access;
}
namespace graph {
class Node;
}
namespace random {
class Stream;
struct Law;
}  // namespace random
namespace trace {
class Tracer;
}
namespace runtime {
class Device;
}
}  // namespace headroom
