// The IR that a pass runs on, noted before the pass because it may not outlive it.
#pragma once

#include "pass_traits.h"
#include "size_cache.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"

namespace passdelta {

using Scc = llvm::LazyCallGraph::SCC;

inline const llvm::Module *moduleOf(const llvm::Any &ir) {
  if (const auto *function = unitAs<llvm::Function>(ir))
    return function->getParent();
  return unitAs<llvm::Module>(ir);
}

struct IrUnit {
  enum class Kind : uint8_t { Function, Loop, Scc, Module, Other };

  Kind kind = Kind::Other;
  llvm::SmallVector<SizeCache::Tracked *, 1> functions;

  IrUnit(const llvm::Any &ir, SizeCache &cache) {
    if (const auto *function = unitAs<llvm::Function>(ir)) {
      kind = Kind::Function;
      functions.push_back(&cache.visit(*function));
    } else if (const auto *loop = unitAs<llvm::Loop>(ir)) {
      kind = Kind::Loop;
      functions.push_back(&cache.visit(*loop->getHeader()->getParent()));
    } else if (const auto *scc = unitAs<Scc>(ir)) {
      kind = Kind::Scc;
      add(*scc, cache);
    } else if (unitAs<llvm::Module>(ir)) {
      kind = Kind::Module;
    }
  }

  void add(const Scc &scc, SizeCache &cache) {
    for (const llvm::LazyCallGraph::Node &node : scc)
      functions.push_back(&cache.visit(node.getFunction()));
  }

  // A cycle of functions goes by its first.
  FunctionId id(const SizeCache &cache) const {
    return functions.empty() ? FunctionId::None : cache.idOf(*functions.front());
  }

  // Makes stale all that a pass of this reach may have changed.
  void invalidate(Reach reach, SizeCache &cache) const {
    if (kind == Kind::Module || (kind == Kind::Scc && reach == Reach::Anything))
      return cache.invalidateAll();
    cache.findAppendedFunctions();
    for (SizeCache::Tracked *known : functions) {
      cache.invalidate(*known);
      if (reach == Reach::Callers && known->function)
        cache.invalidateCallers(*known->function);
    }
    if (reach == Reach::NewFunctions)
      cache.findNewFunctions();
  }
};

} // namespace passdelta
