// For `try --without`: cuts off the body of a function as the front end finishes it.
//
// The new body returns a value that the optimizer cannot know. A trap or a constant would let it
// delete the code that follows each call too.
#pragma once

#include "gcc_api.h"
#include "native/probe/skip.h"

namespace passdelta {

// An empty `asm` that may have written anything into `place`, if there is one.
inline tree clobber(tree place) {
  tree constraint = build_tree_list(NULL_TREE, build_string(3, "=m"));
  tree outputs = place ? build_tree_list(constraint, place) : NULL_TREE;
  tree assembly = build5(ASM_EXPR, void_type_node, build_string(1, ""), outputs, NULL_TREE,
                         NULL_TREE, NULL_TREE);
  ASM_VOLATILE_P(assembly) = 1;
  TREE_SIDE_EFFECTS(assembly) = 1;
  return assembly;
}

inline tree bodyThatOnlyReturns(tree function) {
  tree result = DECL_RESULT(function), type = TREE_TYPE(result);
  tree statements = alloc_stmt_list(), local = NULL_TREE;
  if (TREE_THIS_VOLATILE(function)) {
    // Its callers have no code after the call, so it must not return now either.
    append_to_statement_list(build1(LOOP_EXPR, void_type_node, clobber(NULL_TREE)), &statements);
  } else if (!VOID_TYPE_P(type) && aggregate_value_p(result, function)) {
    TREE_ADDRESSABLE(result) = 1;
    append_to_statement_list(clobber(result), &statements);
    append_to_statement_list_force(build1(RETURN_EXPR, void_type_node, result), &statements);
  } else if (!VOID_TYPE_P(type)) {
    local = create_tmp_var_raw(type);
    DECL_CONTEXT(local) = function;
    TREE_ADDRESSABLE(local) = 1;
    append_to_statement_list(clobber(local), &statements);
    tree assignment = build2(MODIFY_EXPR, type, result, local);
    append_to_statement_list_force(build1(RETURN_EXPR, void_type_node, assignment), &statements);
  }
  tree body = build3(BIND_EXPR, void_type_node, local, statements, NULL_TREE);
  TREE_SIDE_EFFECTS(body) = 1;
  return body;
}

// This makes GCC choose each symbol early, which is harmless in a build that is only measured.
inline void cutBodyIfAsked(void *declaration, void *) {
  tree function = static_cast<tree>(declaration);
  DECL_ASSEMBLER_NAME(function);
  if (isSkipped(textOf(BODY), asText(symbolOf(function))))
    DECL_SAVED_TREE(function) = bodyThatOnlyReturns(function);
}

} // namespace passdelta
