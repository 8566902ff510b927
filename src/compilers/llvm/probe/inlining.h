// Reads the inliner's remarks, and measures what each inlined call adds to its caller.
#pragma once

#include "refusals.h"

#include "llvm/ADT/MapVector.h"

namespace passdelta {

class Inlining {
public:
  Inlining(const llvm::Module &module, TraceWriter &trace, SizeCache &cache, CallSites &calls)
      : refusals(calls), module(module), trace(trace), cache(cache), calls(calls) {}

  // Remarks cost time in every pass that builds them, so the tap is in only while an inliner runs.
  void listen() {
    llvm::LLVMContext &context = module.getContext();
    auto handler = std::make_unique<Tap>(context, *this);
    tap = handler.get();
    context.setDiagnosticHandler(std::move(handler));
    calls.reportDeletionsTo(&deletions);
  }

  // Returns the nanoseconds that were spent here during the pass.
  uint64_t stopListening() {
    std::exchange(tap, nullptr)->remove(module.getContext());
    calls.reportDeletionsTo(nullptr);
    deletions.clear();
    return std::exchange(timeSpent, 0);
  }

  void write() {
    for (const auto &entry : callers) {
      const Caller &caller = entry.second;
      if (caller.direct > 0)
        trace.counter("calls", caller.id, {"inlined", "direct"}, {caller.direct});
      if (caller.formerlyIndirect > 0)
        trace.counter("calls", caller.id, {"inlined", "formerly indirect"},
                      {caller.formerlyIndirect});
      for (const auto &[name, callee] : caller.callees)
        if (callee.price)
          trace.counter("inlined_callee", caller.id, {name},
                        {callee.calls, callee.added, callee.price->first, callee.price->second});
        else
          trace.counter("inlined_callee", caller.id, {name}, {callee.calls, callee.added});
    }
    callers.clear();
  }

  Refusals refusals;

private:
  // Measuring a caller after each call that is inlined into it is quadratic. Past this many
  // instructions in one run, a call is taken to add its callee's size.
  static constexpr int64_t CallerBudget = 2000000;

  class Tap final : public RemarkTap {
  public:
    Tap(llvm::LLVMContext &context, Inlining &owner) : RemarkTap(context), owner(owner) {}

  private:
    void read(const Remark &remark) override { owner.read(remark); }
    Inlining &owner;
  };

  struct Callee {
    int64_t calls = 0, added = 0;
    // The cost and threshold of the costliest call. One that must be inlined has none.
    std::optional<std::pair<int64_t, int64_t>> price;
  };

  struct Caller {
    FunctionId id = FunctionId::None;
    int64_t size = 0, walked = 0, direct = 0, formerlyIndirect = 0;
    std::map<std::string, Callee> callees;
  };

  void read(const Remark &remark) {
    const uint64_t entered = nanosecondsNow();
    const llvm::StringRef name = remark.getRemarkName();
    if (remark.isMissed())
      refusals.read(remark);
    else if (remark.isPassed() && (name == "Inlined" || name == "AlwaysInline"))
      addInlined(remark);
    timeSpent += nanosecondsNow() - entered;
  }

  void addInlined(const Remark &remark) {
    const llvm::StringRef name = argumentOf(remark, "Callee");
    const llvm::Function *function = module.getFunction(name);
    if (!function)
      function = module.getFunction(("\1" + name).str());
    const Tracked *source = function ? track(&cache, function) : nullptr;
    const Tracked &target = *track(&cache, &remark.getFunction());
    const int64_t before = sizeOf(&target);
    int64_t after = before + std::max<int64_t>(sizeOf(source) - 2, -1);

    Caller &caller = callers[&target];
    const CallSites::Site *site = takeDeletedSite(target.function, function);
    if (site && source && caller.walked < CallerBudget) {
      after = scanAfterInlining(target, *source);
      caller.walked += after;
    }
    caller.id = functionId(target);
    caller.size = after;
    ++(site && site->wasIndirect ? caller.formerlyIndirect : caller.direct);
    Callee &callee = caller.callees[name.str()];
    ++callee.calls;
    callee.added += after - before;
    int64_t cost = 0, threshold = 0;
    if (!argumentOf(remark, "Cost").getAsInteger(10, cost) &&
        !argumentOf(remark, "Threshold").getAsInteger(10, threshold))
      callee.price = std::max(callee.price, std::optional(std::pair(cost, threshold)));
  }

  int64_t sizeOf(const Tracked *function) const {
    if (const auto grown = callers.find(function); grown != callers.end())
      return grown->second.size;
    return function && function->symbol ? function->symbol->sizes.instructions : 0;
  }

  // A remark does not name its call, which is gone by then.
  const CallSites::Site *takeDeletedSite(const llvm::Function *caller,
                                         const llvm::Function *callee) {
    const auto found = llvm::find_if(deletions, [&](const CallSites::Site *site) {
      return site->caller == caller && (site->callee == callee || !site->callee);
    });
    const CallSites::Site *site = found == deletions.end() ? nullptr : *found;
    deletions.clear();
    return site;
  }

  // A copy of an indirect call is direct from the start if an argument was a function. So the new
  // calls that the callee's own direct calls do not account for were indirect.
  int64_t scanAfterInlining(const Tracked &caller, const Tracked &callee) {
    llvm::SmallDenseMap<const llvm::Function *, int, 16> directCalls;
    bool hasIndirect = false;
    for (const CallSites::Site *site : calls.of(callee)) {
      hasIndirect |= site->wasIndirect;
      if (!site->wasIndirect)
        ++directCalls[site->callee];
    }
    return calls.scan(caller, [&](CallSites::Site &site) {
      if (hasIndirect && site.callee && !site.isIntrinsic && --directCalls[site.callee] < 0)
        site.wasIndirect = true;
    });
  }

  const llvm::Module &module;
  TraceWriter &trace;
  SizeCache &cache;
  CallSites &calls;
  // The context owns it.
  Tap *tap = nullptr;
  uint64_t timeSpent = 0;
  std::vector<const CallSites::Site *> deletions;
  // Those that the running pass has inlined into.
  llvm::MapVector<const Tracked *, Caller> callers;
};

} // namespace passdelta
