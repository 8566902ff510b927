// The IR that a pass runs on, noted before the pass because it may not outlive it.
#pragma once

#include "census.h"
#include "pass_traits.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"

namespace passdelta {

using Scc = llvm::LazyCallGraph::SCC;

inline const llvm::Module *moduleOf(const llvm::Any &ir) {
  if (const auto *function = unitAs<llvm::Function>(ir))
    return function->getParent();
  return unitAs<llvm::Module>(ir);
}

struct Unit {
  enum class Kind : uint8_t { Function, Loop, Scc, Module, Other };

  Kind kind = Kind::Other;
  llvm::SmallVector<Census::Tracked *, 1> functions;

  Unit(const llvm::Any &ir, Census &census) {
    if (const auto *function = unitAs<llvm::Function>(ir)) {
      kind = Kind::Function;
      functions.push_back(&census.visit(*function));
    } else if (const auto *loop = unitAs<llvm::Loop>(ir)) {
      kind = Kind::Loop;
      functions.push_back(&census.visit(*loop->getHeader()->getParent()));
    } else if (const auto *scc = unitAs<Scc>(ir)) {
      kind = Kind::Scc;
      add(*scc, census);
    } else if (unitAs<llvm::Module>(ir)) {
      kind = Kind::Module;
    }
  }

  void add(const Scc &scc, Census &census) {
    for (const llvm::LazyCallGraph::Node &node : scc)
      functions.push_back(&census.visit(node.getFunction()));
  }

  // A cycle of functions goes by its first.
  FunctionId id(const Census &census) const {
    return functions.empty() ? FunctionId::None : census.idOf(*functions.front());
  }

  // Makes stale all that a pass of this reach may have changed.
  void invalidate(Reach reach, Census &census) const {
    if (kind == Kind::Module || (kind == Kind::Scc && reach == Reach::Anything))
      return census.invalidateAll();
    census.findAppendedFunctions();
    for (Census::Tracked *known : functions) {
      census.invalidate(*known);
      if (reach == Reach::Callers && known->function)
        census.invalidateCallers(*known->function);
    }
    if (reach == Reach::NewFunctions)
      census.findNewFunctions();
  }
};

} // namespace passdelta
