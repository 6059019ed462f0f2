#pragma once

// The compiled core's types, which the public handles only point to.
namespace headroom {
namespace detail {
struct Access;
}
namespace graph {
class Node;
}
namespace runtime {
class Device;
}
}  // namespace headroom
