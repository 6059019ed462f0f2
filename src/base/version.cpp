#include <headroom/version.hpp>

namespace headroom {

std::string_view version() { return HEADROOM_VERSION; }

}  // namespace headroom
