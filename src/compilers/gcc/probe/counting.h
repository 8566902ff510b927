// Measures one function, as GIMPLE or as RTL.
#pragma once

#include "gcc_api.h"

namespace passdelta {

// The function's GIMPLE, or null if there is none to count: not lowered, not read, or expanded.
inline function *gimpleBodyOf(const cgraph_node *node) {
  function *body = DECL_STRUCT_FUNCTION(node->decl);
  const bool isCountable =
      body && body->cfg && (body->curr_properties & (PROP_cfg | PROP_rtl)) == PROP_cfg;
  return isCountable ? body : nullptr;
}

inline uint32_t blocksOf(const function &body) {
  return static_cast<uint32_t>(n_basic_blocks_for_fn(&body) - NUM_FIXED_BLOCKS);
}

// Statements without debug statements. PHIs are kept apart from statements, and are not counted.
class GimpleCounter {
public:
  const Counts &count(const function &body, TraceWriter &trace) {
    uint32_t statements = 0;
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, &body) {
      for (const gimple *statement = bb_seq(block); statement; statement = statement->next)
        if (!is_gimple_debug(statement)) {
          ++histogram.byCode[gimple_code(statement)];
          ++statements;
        }
    }
    const auto name = [](unsigned code) {
      return textOf(gimple_code_name[code] + strlen("gimple_"));
    };
    return counts.assign(
        *histogramTake(&histogram, blocksOf(body), statements, &trace.trace, name));
  }

private:
  static_assert(int{LAST_AND_UNUSED_GIMPLE_CODE} <= int{MaxCodes});
  Histogram histogram{};
  Counts counts;
};

// The current function's insns without debug insns. Notes, labels and barriers are no insns.
class RtlCounter {
public:
  const Counts &count(TraceWriter &trace) {
    uint32_t insns = 0;
    for (const rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
      if (!NONDEBUG_INSN_P(insn))
        continue;
      // Only targets with delay slots bundle insns, and looking costs a cache miss.
      const auto *bundle =
          flag_delayed_branch ? dyn_cast<const rtx_sequence *>(PATTERN(insn)) : nullptr;
      for (int index = 0; index < (bundle ? bundle->len() : 1); ++index, ++insns)
        ++histogram.byCode[kindOf(bundle ? bundle->insn(index) : insn)];
    }
    const auto name = [](unsigned kind) { return textOf(GET_RTX_NAME(Kinds[kind])); };
    return counts.assign(*histogramTake(&histogram, blocksOf(*cfun), insns, &trace.trace, name));
  }

private:
  static constexpr std::array<rtx_code, 3> Kinds = {INSN, JUMP_INSN, CALL_INSN};

  static size_t kindOf(const rtx_insn *insn) { return JUMP_P(insn) ? 1 : CALL_P(insn) ? 2 : 0; }

  Histogram histogram{};
  Counts counts;
};

} // namespace passdelta
