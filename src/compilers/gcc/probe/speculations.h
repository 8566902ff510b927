// Follows speculative calls, to see which of them fall back to the indirect call.
#pragma once

#include "entry.h"

namespace passdelta {

// Executions in the profile. Estimates that hold only within one function are none.
inline int64_t executions(profile_count count) {
  return count.ipa().initialized_p() ? count.ipa().to_gcov_type() : 0;
}

class SpeculationWatch {
public:
  SpeculationWatch()
      : removalHook(symtab->add_edge_removal_hook(onRemoval, this)),
        duplicationHook(symtab->add_edge_duplication_hook(onDuplication, this)) {
    cgraph_node *node = nullptr;
    FOR_EACH_DEFINED_FUNCTION(node) {
      for (const cgraph_edge *call = node->callees; call; call = call->next_callee)
        if (call->speculative)
          guesses.insert(call);
    }
  }

  SpeculationWatch(const SpeculationWatch &) = delete;
  SpeculationWatch &operator=(const SpeculationWatch &) = delete;

  ~SpeculationWatch() {
    symtab->remove_edge_removal_hook(removalHook);
    symtab->remove_edge_duplication_hook(duplicationHook);
  }

  struct Removed {
    int64_t calls = 0;
    int64_t executions = 0;
  };

  Removed removed() {
    settle();
    return total;
  }

private:
  static void onDuplication(cgraph_edge *, cgraph_edge *copy, void *watch) {
    auto &self = *static_cast<SpeculationWatch *>(watch);
    self.settle();
    if (copy->speculative && copy->callee)
      observe([&] { self.guesses.insert(copy); });
  }

  // A guess that goes with its whole caller is still marked speculative. One that was confirmed
  // earlier has no indirect call beside it.
  static void onRemoval(cgraph_edge *call, void *watch) {
    auto &self = *static_cast<SpeculationWatch *>(watch);
    const bool isDropped = self.guesses.erase(call) > 0 && !call->speculative;
    const cgraph_edge *indirect = isDropped ? indirectCallBeside(*call) : nullptr;
    // The indirect call goes when another of its guesses is confirmed.
    if (call == self.fallback)
      self.fallback = nullptr;
    if (!indirect || indirect != self.fallback)
      self.settle();
    if (!indirect)
      return;
    self.fallback = indirect;
    self.unsettled.calls += 1;
    self.unsettled.executions += executions(call->count);
  }

  static const cgraph_edge *indirectCallBeside(const cgraph_edge &guess) {
    const cgraph_edge *call = guess.caller->indirect_calls;
    while (call && (call->call_stmt != guess.call_stmt || call->lto_stmt_uid != guess.lto_stmt_uid))
      call = call->next_callee;
    return call;
  }

  // If the indirect call has just become a direct one, the guess was wrong rather than useless.
  void settle() {
    if (fallback && fallback->indirect_unknown_callee) {
      total.calls += unsettled.calls;
      total.executions += unsettled.executions;
    }
    fallback = nullptr;
    unsettled = {};
  }

  cgraph_edge_hook_list *removalHook;
  cgraph_2edge_hook_list *duplicationHook;
  std::unordered_set<const cgraph_edge *> guesses;
  const cgraph_edge *fallback = nullptr;
  Removed unsettled;
  Removed total;
};

} // namespace passdelta
