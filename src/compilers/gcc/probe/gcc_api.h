// GCC's headers, in the order that they need.
#pragma once

// GCC's system.h forbids names that the standard library uses, so that comes first.
#include "native/probe/trace_writer.h"

#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

// clang-format off
#include "gcc-plugin.h"
#include "plugin-version.h"
#include "tree.h"
#include "tree-iterator.h"
#include "stringpool.h"
#include "attribs.h"
#include "memmodel.h"
#include "rtl.h"
#include "emit-rtl.h"
#include "gimple.h"
#include "cgraph.h"
#include "context.h"
#include "tree-pass.h"
#include "pass_manager.h"
#include "diagnostic-core.h"
#include "opts.h"
#include "toplev.h"
#include "sreal.h"
#include "alloc-pool.h"
#include "symbol-summary.h"
#include "ssa.h"
#if GCCPLUGIN_VERSION_MAJOR >= 14
#include "ipa-cp.h"
#endif
#include "ipa-prop.h"
#include "ipa-fnsummary.h"
// clang-format on

namespace passdelta {

// The source name stands in for a symbol that is not set: making GCC choose one could change it.
inline std::string_view symbolOf(tree declaration) {
  tree identifier = DECL_ASSEMBLER_NAME_RAW(declaration);
  if (!identifier)
    identifier = DECL_NAME(declaration);
  std::string_view name = identifier ? IDENTIFIER_POINTER(identifier) : "";
  // A star tells the back end to leave a name alone, and is no part of the symbol.
  if (!name.empty() && name.front() == '*')
    name.remove_prefix(1);
  return name;
}

// From GCC 16 on, the field has the type of a base class.
inline symtab_node *nextSymbol(const symtab_node &entry) {
  return static_cast<symtab_node *>(entry.next); // NOLINT(readability-redundant-casting)
}

inline bool isPolymorphic(const cgraph_indirect_call_info &call) {
#if GCCPLUGIN_VERSION_MAJOR >= 16
  return call.kind == CIIK_POLYMORPHIC;
#else
  return call.polymorphic;
#endif
}

// Whether this process writes GIMPLE for a later link to continue.
inline bool isPreLink() {
  return in_lto_p ? flag_incremental_link == INCREMENTAL_LINK_LTO : flag_generate_lto != 0;
}

} // namespace passdelta
