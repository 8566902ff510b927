// The cache of GIMPLE sizes, and which of them are stale.
//
// A function exists while the call graph has a definition of it that is not inlined into another.
// IPA passes decide that long before any body is edited or freed, and the decision gets the blame.
#pragma once

#include "counting.h"
#include "entry.h"
#include "fingerprint.h"
#include "module_trace.h"

namespace passdelta {

class SizeCache {
public:
  enum class State : uint8_t {
    // Under LTO, a body that has not been read from its object file. It has no size yet.
    Unread,
    Counted,
    // A clone whose body is still to be made. Until then it has its origin's size.
    Promised,
    // It became RTL, and keeps its last size.
    Expanded,
  };

  struct Tracked {
    // Null once it is removed.
    cgraph_node *node;
    State state;
    // The symbol that has its size, if it has one, and the identifier that gave the name.
    Symbol *symbol = nullptr;
    tree identifier = nullptr;
    // The pass that promised it.
    KnownPass *maker = nullptr;
    bool isStale = false;
  };

  explicit SizeCache(ModuleTrace &trace) : trace(trace) {
    symtab->add_cgraph_removal_hook(
        [](cgraph_node *node, void *self) {
          observe([&] { static_cast<SizeCache *>(self)->forget(node); });
        },
        this);
  }

  SizeCache(const SizeCache &) = delete;
  SizeCache &operator=(const SizeCache &) = delete;

  Tracked &track(cgraph_node *node) {
    Tracked *&known = byNode[node];
    if (!known) {
      // The analysis of a whole program reads few bodies, and leaves them all to its partitions.
      const bool isUnread = in_lto_p && (flag_wpa || !gimpleBodyOf(node));
      known = &tracked.emplace_back(Tracked{node, isUnread ? State::Unread : State::Counted});
    }
    return *known;
  }

  FunctionId idOf(const Tracked &known) {
    if (known.symbol)
      return known.symbol->id;
    return known.node ? trace.symbol(symbolOf(known.node->decl)).id : FunctionId::None;
  }

  void invalidate(Tracked &known) {
    if (known.state != State::Unread && known.state != State::Expanded &&
        !std::exchange(known.isStale, true))
      stale.push_back(&known);
  }

  void invalidateAll() {
    nextUid = nextOrder = 0;
    findNewFunctions();
  }

  // The symbol table lists its newest entries first.
  void findNewFunctions() {
    if (nextUid == symtab->cgraph_max_uid)
      return;
    const int firstUid = std::exchange(nextUid, symtab->cgraph_max_uid);
    const int firstOrder = std::exchange(nextOrder, symtab->order);
    const auto old = static_cast<std::ptrdiff_t>(stale.size());
    for (symtab_node *entry = symtab->nodes; entry; entry = nextSymbol(*entry)) {
      auto *node = dyn_cast<cgraph_node *>(entry);
      // A clone can have its origin's order, and a variable has no uid.
      if (node ? node->get_uid() < firstUid : entry->order < firstOrder)
        break;
      if (node && (exists(node) || isSized(node)))
        invalidate(track(node));
    }
    std::reverse(stale.begin() + old, stale.end());
  }

  // Writes the stale functions that the trace has never seen as input.
  void admitArrivals() {
    std::vector<const Tracked *> arrivals;
    for (Tracked *known : stale)
      if (!known->symbol && known->node && exists(known->node) && gimpleBodyOf(known->node) &&
          !trace.symbol(symbolOf(known->node->decl)).hasArrived) {
        recount(*known, nullptr);
        arrivals.push_back(known);
      }
    if (trace.writer.hasPendingEvents())
      trace.endInput();
    // What a link gets has been through the optimizer once.
    for (const Tracked *known : arrivals)
      if (!in_lto_p)
        traceArrivalOf(*gimpleBodyOf(known->node), idOf(*known), trace.writer);
  }

  // Recounts what is stale and writes what differs. `pass` is the one that was running.
  void commit(KnownPass *pass) {
    for (Tracked *known : stale) {
      known->isStale = false;
      recount(*known, pass);
    }
    stale.clear();
  }

  // Reports each function whose cached size is wrong, and makes it stale.
  void verify() {
    cgraph_node *node = nullptr;
    FOR_EACH_FUNCTION(node) {
      if (!exists(node) && !isSized(node))
        continue;
      Tracked &known = track(node);
      const bool isGone = !exists(node);
      if (known.state != State::Counted && !(known.state == State::Promised && isGone))
        continue;
      const function *body = isGone ? nullptr : gimpleBodyOf(node);
      const Counts &actual = body ? counter.count(*body, trace.writer) : absent;
      const Counts &cached = known.symbol ? known.symbol->counts : absent;
      if (cached == actual)
        continue;
      trace.writer.mismatch(idOf(known), cached, actual);
      invalidate(known);
    }
  }

  // For the end of a compile that wrote machine code.
  void dropUnexpanded() {
    for (Tracked &known : tracked)
      if (known.state != State::Expanded)
        release(known);
  }

private:
  static bool exists(const cgraph_node *node) {
    // Functions made after all others, such as a sanitizer's, are compiled at once and unmarked.
    const bool isDefined =
        node->definition || (symtab->state == FINISHED && node->decl == current_function_decl);
    return isDefined && !node->inlined_to && !node->alias && !node->in_other_partition &&
           cgraph_node::get(node->decl) == node;
  }

  bool isSized(const cgraph_node *node) const {
    const auto found = byNode.find(node);
    return found != byNode.end() && found->second->symbol;
  }

  void forget(const cgraph_node *node) {
    const auto found = byNode.find(node);
    if (found == byNode.end())
      return;
    found->second->node = nullptr;
    invalidate(*found->second);
    byNode.erase(found);
  }

  void recount(Tracked &known, KnownPass *pass) {
    if (!known.node || !exists(known.node))
      return release(known);
    if (known.state == State::Promised)
      return;
    const cgraph_node *holder = known.node;
    while (!gimpleBodyOf(holder) && holder->clone_of)
      holder = holder->clone_of;
    const function *body = gimpleBodyOf(holder);
    if (!body)
      return release(known);
    if (holder != known.node) {
      known.state = State::Promised;
      known.maker = pass;
    }
    Symbol &symbol = bindName(known);
    trace.resize(symbol, counter.count(*body, trace.writer));
    if (trace.countsStack)
      trace.resizeStack(symbol, stackObjectsOf(*body));
  }

  Symbol &bindName(Tracked &known) {
    tree identifier = DECL_ASSEMBLER_NAME_RAW(known.node->decl);
    if (known.symbol && known.identifier == identifier)
      return *known.symbol;
    release(known);
    Symbol &symbol = trace.symbol(symbolOf(known.node->decl));
    // A function that is replaced under its name is the same function.
    if (Tracked *former = std::exchange(owners[&symbol], &known); former && former != &known)
      former->symbol = nullptr;
    known.identifier = identifier;
    known.symbol = &symbol;
    return symbol;
  }

  void release(Tracked &known) {
    if (Symbol *symbol = std::exchange(known.symbol, nullptr)) {
      owners.erase(symbol);
      trace.resize(*symbol, absent);
    }
  }

  ModuleTrace &trace;
  GimpleCounter counter;
  const Counts absent;
  // Never shrinks, so that a running pass can hold pointers into it.
  std::deque<Tracked> tracked;
  std::unordered_map<const cgraph_node *, Tracked *> byNode;
  std::unordered_map<const Symbol *, Tracked *> owners;
  std::vector<Tracked *> stale;
  // What the symbol table would have given its next entry at the last search.
  int nextUid = 0;
  int nextOrder = 0;
};

} // namespace passdelta
