#include "backend/cpu/routines.hpp"

#include <algorithm>
#include <functional>

#include "base/immortal.hpp"

namespace headroom::backend::cpu {
namespace {

struct Best : Routines {
  Best() : Routines{} {
    for (const auto provide :
         {provide_arithmetic, provide_division, provide_folds, provide_functions, provide_fusions,
          provide_halves, provide_masks, provide_networks, provide_philox, provide_row_folds,
          provide_scans, provide_searches, provide_stored_folds, provide_summaries,
          provide_transfers}) {
      provide(*this);
    }
    std::ranges::stable_sort(fusions, std::greater{},
                             [](const Fusion& fusion) { return fusion.terms.size(); });
  }
};

}  // namespace

const Routines& routines() {
  static const Immortal<Best> best;
  return *best;
}

}  // namespace headroom::backend::cpu
