// The cache of function sizes, and which of them are stale.
//
// Sizes are kept by name, since a function that is replaced under its name is the same function.
// Functions are held by value handles, since passes free them and their addresses get reused.
#pragma once

#include "counting.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/ValueHandle.h"

#include <deque>

namespace passdelta {

class SizeCache {
public:
  struct Tracked;

  // What the trace last said about one name.
  struct Symbol {
    FunctionId id = FunctionId::None;
    llvm::StringRef name;
    Counts counts;
    Tracked *owner = nullptr;
  };

  // Makes its function stale when the value dies.
  class Watch final : public llvm::CallbackVH {
  public:
    Watch(SizeCache &cache, Tracked &tracked) : cache(cache), tracked(tracked) {}
    void watch(const llvm::Value *value) { setValPtr(const_cast<llvm::Value *>(value)); }

  private:
    void deleted() override {
      if (getValPtr() == tracked.function) {
        cache.byAddress.erase(tracked.function);
        cache.recent = {};
        cache.lastInModule = nullptr;
        cache.hasDeletedFromMetadata |= getValPtr()->isUsedByMetadata();
        tracked.function = nullptr;
      }
      setValPtr(nullptr);
      cache.invalidate(tracked);
    }

    SizeCache &cache;
    Tracked &tracked;
  };

  struct Tracked {
    Tracked(SizeCache &cache, size_t index, const llvm::Function &function)
        : index(index), function(&function), self(cache, *this), entryBlock(cache, *this) {
      self.watch(&function);
    }

    // Counts from 0, for tables beside the cache.
    const size_t index;
    // Null once it is deleted.
    const llvm::Function *function;
    Watch self;
    // The inliner empties dead callees that are no part of its unit.
    Watch entryBlock;
    Symbol *symbol = nullptr;
    // Stands in for the name of a function that has none.
    std::string standInName;
    bool isStale = false;
    BlockTrail trail;

    FunctionId id() const { return symbol ? symbol->id : FunctionId::None; }
  };

  SizeCache(const llvm::Module &module, TraceWriter &trace)
      : module(module), trace(trace), counter(trace) {}

  // A function that was unknown is stale.
  Tracked &track(const llvm::Function &function) {
    Tracked *&known = byAddress[&function];
    if (!known) {
      known = &tracked.emplace_back(*this, tracked.size(), function);
      invalidate(*known);
    }
    return *known;
  }

  // Tracks a function that a pass is about to run on. Dozens run on one in a row, and each pushes
  // the tables out of the processor's caches.
  Tracked &visit(const llvm::Function &function) {
    if (recent.function != &function) {
      Tracked &known = track(function);
      recent = {&function, &known, known.id()};
    }
    return *recent.known;
  }

  FunctionId idOf(const Tracked &known) const {
    return &known == recent.known ? recent.id : known.id();
  }

  // Null if it is unknown.
  Tracked *find(const llvm::Function &function) const { return byAddress.lookup(&function); }

  int64_t instructions() const { return totalInstructions; }

  // Each function that is recounted from now on is added to `list`.
  void reportRecountsTo(std::vector<Tracked *> *list) { recounts = list; }

  // Whether a function that metadata referred to was deleted since the last call.
  bool takeDeletedFromMetadata() { return std::exchange(hasDeletedFromMetadata, false); }

  void invalidate(Tracked &function) {
    if (!std::exchange(function.isStale, true))
      stale.push_back(&function);
  }

  void invalidateCallers(const llvm::Function &function) {
    for (const llvm::User *user : function.users())
      if (const auto *call = llvm::dyn_cast<llvm::Instruction>(user); call && call->getParent())
        if (const llvm::Function *caller = call->getFunction())
          invalidate(track(*caller));
  }

  void invalidateAll() {
    for (const llvm::Function &function : module)
      invalidate(track(function));
  }

  void findNewFunctions() {
    for (const llvm::Function &function : module)
      track(function);
  }

  // Function passes put what they add at the end, so this costs nothing for old functions.
  void findAppendedFunctions() {
    if (module.empty() || &*module.rbegin() == lastInModule)
      return;
    lastInModule = &*module.rbegin();
    auto first = module.end();
    while (first != module.begin() && !byAddress.count(&*std::prev(first)))
      --first;
    for (; first != module.end(); ++first)
      track(*first);
  }

  // Recounts what is stale and writes what differs. Returns the instructions walked.
  uint64_t commit() { return stale.empty() ? 0 : recountStale(); }

  // Reports each function whose cached size or name is wrong, and makes it stale.
  void verify() {
    for (const llvm::Function &function : module) {
      Tracked &known = track(function);
      const Counts &actual = counter.count(function, known.trail);
      const bool hasItsName = known.symbol && known.symbol->name == nameOf(known);
      const Counts &cached = hasItsName ? known.symbol->counts : absent;
      if (cached == actual)
        continue;
      trace.mismatch(symbolNamed(nameOf(known)).id, cached, actual);
      invalidate(known);
    }
  }

private:
  struct Visit {
    const llvm::Function *function = nullptr;
    Tracked *known = nullptr;
    FunctionId id = FunctionId::None;
  };

  uint64_t recountStale() {
    uint64_t walked = 0;
    stale.front()->trail.prefetchStart();
    // Taking a name from another function makes that one stale, so the list can grow.
    for (size_t next = 0; next < stale.size(); ++next) {
      if (next + 1 < stale.size())
        prefetchForRecount(*stale[next + 1]);
      walked += recount(*stale[next]);
    }
    if (recounts)
      llvm::append_range(*recounts, stale);
    stale.clear();
    // Only now is it known that no new function has taken these names.
    for (Symbol *symbol : released)
      if (!symbol->owner && symbol->counts.blocks > 0) {
        setCounts(*symbol, absent);
        trace.deleted(symbol->id);
      }
    released.clear();
    if (recent.known)
      recent.id = recent.known->id();
    return walked;
  }

  static void prefetchForRecount(const Tracked &known) {
    prefetch(known.function);
    prefetch(known.symbol);
    known.trail.prefetchStart();
  }

  uint32_t recount(Tracked &known) {
    known.isStale = false;
    const llvm::Function *function = known.function;
    if (!function || function->getParent() != &module || function->empty()) {
      known.entryBlock.watch(nullptr);
      release(known);
      return 0;
    }
    if (static_cast<llvm::Value *>(known.entryBlock) != &function->front())
      known.entryBlock.watch(&function->front());
    Symbol &symbol = bindName(known);
    const Counts &counts = counter.count(*function, known.trail);
    if (counts != symbol.counts) {
      setCounts(symbol, counts);
      trace.snapshot(symbol.id, counts);
    }
    return counts.instructions;
  }

  void setCounts(Symbol &symbol, const Counts &counts) {
    totalInstructions += int64_t{counts.instructions} - symbol.counts.instructions;
    symbol.counts = counts;
  }

  llvm::StringRef nameOf(Tracked &known) {
    if (known.function->hasName())
      return known.function->getName();
    if (known.standInName.empty())
      known.standInName = "(unnamed " + std::to_string(unnamed++) + ")";
    return known.standInName;
  }

  Symbol &symbolNamed(llvm::StringRef name) {
    auto &entry = *symbols.try_emplace(name).first;
    Symbol &symbol = entry.getValue();
    if (symbol.id == FunctionId::None) {
      symbol.name = entry.getKey();
      // This prefix tells the back end to leave a name alone, and is no part of the symbol.
      name.consume_front("\1");
      symbol.id = trace.defineFunction(view(name));
    }
    return symbol;
  }

  Symbol &bindName(Tracked &known) {
    const llvm::StringRef name = nameOf(known);
    if (known.symbol && known.symbol->name == name)
      return *known.symbol;
    release(known);
    Symbol &symbol = symbolNamed(name);
    if (Tracked *former = std::exchange(symbol.owner, &known)) {
      former->symbol = nullptr;
      invalidate(*former);
    }
    known.symbol = &symbol;
    return symbol;
  }

  void release(Tracked &known) {
    if (Symbol *symbol = std::exchange(known.symbol, nullptr)) {
      symbol->owner = nullptr;
      released.push_back(symbol);
    }
  }

  const llvm::Module &module;
  TraceWriter &trace;
  Visit recent;
  // The module's last function, as of the last search for appended ones.
  const llvm::Function *lastInModule = nullptr;
  llvm::SmallVector<Tracked *, 4> stale;
  std::vector<Symbol *> released;
  std::vector<Tracked *> *recounts = nullptr;
  int64_t totalInstructions = 0;
  bool hasDeletedFromMetadata = false;
  FunctionCounter counter;
  const Counts absent;
  llvm::StringMap<Symbol> symbols;
  llvm::DenseMap<const llvm::Function *, Tracked *> byAddress;
  // Never shrinks, so that a running pass can hold pointers into it.
  std::deque<Tracked> tracked;
  unsigned unnamed = 0;
};

} // namespace passdelta
