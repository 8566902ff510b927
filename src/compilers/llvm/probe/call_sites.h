// Tells a call that was there before from one that was created or copied since.
#pragma once

#include "tracked.h"

namespace passdelta {

class CallSites {
public:
  class Site final : public llvm::CallbackVH {
  public:
    Site(CallSites &all, const llvm::CallBase &call)
        : CallbackVH(&call), attributes(call.getAttributes()), type(call.getFunctionType()),
          wasIndirect(call.isIndirectCall()), isIntrinsic(llvm::isa<llvm::IntrinsicInst>(call)),
          all(all) {}

    // Null once it is deleted.
    const llvm::CallBase *call() const { return static_cast<const llvm::CallBase *>(getValPtr()); }

    // As of the last scan, and only to be compared: they may be gone.
    const llvm::Function *caller = nullptr;
    const llvm::Function *callee = nullptr;
    llvm::AttributeList attributes;
    const llvm::FunctionType *const type;
    // It is an indirect call, or stems from one.
    bool wasIndirect;
    const bool isIntrinsic;

  private:
    void deleted() override {
      all.byAddress.erase(getValPtr());
      if (all.deletions)
        all.deletions->push_back(this);
      setValPtr(nullptr);
    }

    CallSites &all;
  };

  // As of the last scan. Some may be deleted by now.
  std::vector<Site *> &of(const Tracked &function) {
    if (byFunction.size() <= function.index)
      byFunction.resize(function.index + 1);
    return byFunction[function.index];
  }

  // Gives each site that was unknown to `onNew`. Returns the function's instructions.
  template <typename OnNew> int64_t scan(const Tracked &known, OnNew onNew) {
    std::vector<Site *> &own = of(known);
    own.clear();
    int64_t size = 0;
    for (const llvm::BasicBlock &block : *known.function)
      for (const llvm::Instruction &instruction : block) {
        if (isDebugRecord(instruction))
          continue;
        ++size;
        const auto *call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (!call)
          continue;
        const auto [entry, isNew] = byAddress.try_emplace(call);
        if (isNew)
          entry->second = &sites.emplace_back(*this, *call);
        Site &site = *own.emplace_back(entry->second);
        site.caller = known.function;
        site.callee = call->getCalledFunction();
        if (isNew)
          onNew(site);
      }
    return size;
  }

  // Tells the direct calls that a pass made by copying an indirect one, as unrolling a loop over a
  // table of functions does: they have its type, and a callee that was not called before.
  class Resolved {
  public:
    explicit Resolved(const std::vector<Site *> &before) {
      for (const Site *site : before)
        if (site->wasIndirect &&
            (!site->call() || site->call()->getCalledFunction() != site->callee))
          types.insert(site->type);
      if (!types.empty())
        for (const Site *site : before)
          if (!site->wasIndirect)
            called.insert(site->callee);
    }

    bool includes(const Site &site) const {
      return types.contains(site.type) && !called.contains(site.callee);
    }

  private:
    llvm::SmallPtrSet<const llvm::FunctionType *, 4> types;
    llvm::SmallPtrSet<const llvm::Function *, 8> called;
  };

  // While this is not null, each site that is deleted is added to it.
  void reportDeletionsTo(std::vector<const Site *> *list) { deletions = list; }

private:
  std::deque<Site> sites;
  llvm::DenseMap<const llvm::Value *, Site *> byAddress;
  std::deque<std::vector<Site *>> byFunction;
  std::vector<const Site *> *deletions = nullptr;
};

} // namespace passdelta
