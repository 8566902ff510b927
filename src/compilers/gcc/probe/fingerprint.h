// Hashes a function as it reaches GCC's optimizer. Lines and the names of locals are left out.
#pragma once

#include "gcc_api.h"
#include "native/probe/arrival.h"

namespace passdelta {

inline tree mixOperand(tree *place, int *walksInside, void *context) {
  auto *arrival = static_cast<Arrival *>(context);
  tree operand = *place;
  mixNumber(&arrival->instructions, TREE_CODE(operand));
  if (TREE_CODE(operand) == INTEGER_CST) {
    mixNumber(&arrival->instructions, TREE_INT_CST_LOW(operand));
  } else if (TREE_CODE(operand) == REAL_CST) {
    mixNumber(&arrival->instructions, real_hash(TREE_REAL_CST_PTR(operand)));
  } else if (TREE_CODE(operand) == FUNCTION_DECL) {
    mixCallee(arrival, asText(symbolOf(operand)));
  } else if (TREE_CODE(operand) == FIELD_DECL || (VAR_P(operand) && is_global_var(operand))) {
    tree name = DECL_ARTIFICIAL(operand) ? NULL_TREE : DECL_NAME(operand);
    mixName(arrival, textOf(name ? IDENTIFIER_POINTER(name) : ""));
  } else if (DECL_P(operand) || TREE_CODE(operand) == SSA_NAME) {
    mixLocal(arrival, operand);
  }
  *walksInside = EXPR_P(operand);
  return NULL_TREE;
}

inline void traceArrivalOf(const function &body, FunctionId id, TraceWriter &writer) {
  Arrival arrival{};
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, &body) {
    for (gimple *statement = bb_seq(block); statement; statement = statement->next) {
      if (is_gimple_debug(statement))
        continue;
      const bool hasOperation =
          is_gimple_assign(statement) || gimple_code(statement) == GIMPLE_COND;
      mixNumber(&arrival.instructions,
                gimple_code(statement) << 16 | (hasOperation ? statement->subcode : 0));
      for (unsigned index = 0; index < gimple_num_ops(statement); ++index)
        walk_tree(gimple_op_ptr(statement, index), mixOperand, &arrival, nullptr);
    }
  }
  mixNumber(&arrival.attributes, DECL_DECLARED_INLINE_P(body.decl));
  for (tree attribute = DECL_ATTRIBUTES(body.decl); attribute; attribute = TREE_CHAIN(attribute))
    mixNumber(&arrival.attributes,
              hashOf(textOf(IDENTIFIER_POINTER(get_attribute_name(attribute)))));
  traceArrival(&writer.trace, static_cast<uint32_t>(id), &arrival);
}

} // namespace passdelta
