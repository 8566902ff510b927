// Measures the fixed stack objects of one function's GIMPLE.
#pragma once

#include "gcc_api.h"

namespace passdelta {

struct StackObjects {
  uint64_t bytes = 0;
  // By the symbol of the function that declares them, for those that were inlined.
  std::map<std::string, uint64_t> inlined;

  // The callee whose share has grown most, or nothing.
  std::string_view grownSince(const StackObjects &earlier) const {
    std::string_view largest;
    uint64_t most = 0;
    for (const auto &[callee, share] : inlined) {
      const auto found = earlier.inlined.find(callee);
      const uint64_t before = found == earlier.inlined.end() ? 0 : found->second;
      if (share > before + most) {
        largest = callee;
        most = share - before;
      }
    }
    return largest;
  }
};

// These are the locals that cannot live in a register: arrays, structs, and any whose address is
// taken.
inline StackObjects stackObjectsOf(const function &body) {
  StackObjects objects;
  unsigned index = 0;
  tree local = NULL_TREE;
  FOR_EACH_LOCAL_DECL(&body, index, local) {
    if (!VAR_P(local) || is_global_var(local) || DECL_HARD_REGISTER(local) ||
        DECL_HAS_VALUE_EXPR_P(local) || is_gimple_reg(local) ||
        !tree_fits_uhwi_p(DECL_SIZE_UNIT(local)))
      continue;
    const uint64_t bytes = tree_to_uhwi(DECL_SIZE_UNIT(local));
    objects.bytes += bytes;
    tree owner = DECL_CONTEXT(DECL_ORIGIN(local));
    if (owner && TREE_CODE(owner) == FUNCTION_DECL && DECL_ORIGIN(owner) != DECL_ORIGIN(body.decl))
      objects.inlined[std::string(symbolOf(owner))] += bytes;
  }
  return objects;
}

} // namespace passdelta
