// The calls that were not inlined: those left in a function when an inliner last looked at it.
//
// Each look replaces the one before, so a call counts once. A function that is deleted later does
// not count, because its calls live on in the callers that it was inlined into.
#pragma once

#include "call_sites.h"
#include "remark_tap.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

#include <cmath>
#include <map>
#include <optional>

namespace passdelta {

class Refusals {
public:
  explicit Refusals(CallSites &calls) : calls(calls) {}

  void read(const Remark &remark) {
    const llvm::StringRef given = argumentOf(remark, "Reason");
    // That one belongs to the call, and other calls of its callee must not get it.
    if (given == NoInlineCall)
      return;
    reasons[{&remark.getFunction(), argumentOf(remark, "Callee").str()}] =
        !given.empty()
            ? given.str()
            : llvm::StringSwitch<llvm::StringRef>(remark.getRemarkName())
                  .Case("TooCostly", "too costly")
                  .Case("IncreaseCostInOtherContexts", "would make the caller too costly")
                  .Default(remark.getRemarkName())
                  .str();
  }

  // The function's calls must have been scanned since the inliner ran.
  void look(const Tracked &known, bool inlinesOnlyAlways) {
    if (!known.symbol)
      return;
    Look &look = looks[functionId(known)];
    look = {known.symbol, {}, std::nullopt};
    std::optional<Frequencies> frequencies;
    for (const CallSites::Site *site : calls.of(known)) {
      const llvm::CallBase *call = site->call();
      if (!call || site->isIntrinsic || call->isInlineAsm())
        continue;
      if (!frequencies)
        frequencies.emplace(*known.function);
      const char *kind = call->isIndirectCall() ? "still indirect"
                         : site->wasIndirect    ? "formerly indirect"
                                                : "direct";
      Group &group = look.groups[{reasonFor(*call, inlinesOnlyAlways), kind}];
      ++group.sites;
      group.frequency += frequencies->of(*call->getParent());
    }
  }

  void forgetReasons() { reasons.clear(); }

  // Inlining a function takes those executions from its count, so only the last count is right.
  void readProfile() {
    for (auto &entry : looks) {
      Look &look = entry.second;
      if (const Tracked *owner = look.symbol->owner; owner && owner->function)
        if (const auto count = entryCountOf(*owner->function))
          look.entries = static_cast<double>(*count);
    }
  }

  // Touches no IR.
  void write(TraceWriter &trace) const {
    for (const auto &[id, look] : looks) {
      if (!look.symbol->owner)
        continue;
      for (const auto &[key, group] : look.groups) {
        const auto &[reason, kind] = key;
        const int64_t frequency = rounded(group.frequency * 1000);
        if (look.entries) {
          const int64_t executions = rounded(group.frequency * *look.entries);
          trace.counter("calls", id, {"not inlined", kind}, {group.sites, executions});
          trace.counter("not_inlined", id, {reason}, {group.sites, frequency, executions});
        } else {
          trace.counter("calls", id, {"not inlined", kind}, {group.sites});
          trace.counter("not_inlined", id, {reason}, {group.sites, frequency});
        }
      }
    }
  }

private:
  static constexpr llvm::StringLiteral NoInlineCall = "noinline call site attribute";

  // Computed apart from the compiler's cached analyses, whose presence can change what passes do.
  class Frequencies {
  public:
    explicit Frequencies(const llvm::Function &function)
        : dominators(const_cast<llvm::Function &>(function)), loops(dominators),
          branches(function, loops, nullptr, &dominators), blocks(function, branches, loops),
          entry(static_cast<double>(blocks.getBlockFreq(&function.front()).getFrequency())) {}

    // How often it runs each time its function does.
    double of(const llvm::BasicBlock &block) const {
      return static_cast<double>(blocks.getBlockFreq(&block).getFrequency()) / entry;
    }

  private:
    llvm::DominatorTree dominators;
    llvm::LoopInfo loops;
    llvm::BranchProbabilityInfo branches;
    llvm::BlockFrequencyInfo blocks;
    double entry;
  };

  struct Group {
    int64_t sites = 0;
    double frequency = 0;
  };

  struct Look {
    const Symbol *symbol;
    // By reason and kind of call.
    std::map<std::pair<std::string, std::string_view>, Group> groups;
    // How often the function was called in the profile.
    std::optional<double> entries;
  };

  static int64_t rounded(double number) { return std::llround(std::fmin(number, 1e18)); }

  std::string reasonFor(const llvm::CallBase &call, bool inlinesOnlyAlways) const {
    const llvm::Function *callee = call.getCalledFunction();
    if (!callee)
      return call.isIndirectCall() ? "indirect call" : "call through an alias or a cast";
    if (callee->isDeclaration())
      return "definition is unavailable";
    const llvm::StringRef name = llvm::GlobalValue::dropLLVMManglingEscape(callee->getName());
    if (call.getAttributes().hasFnAttr(llvm::Attribute::NoInline))
      return NoInlineCall.str();
    if (const auto given = reasons.find({call.getFunction(), name.str()}); given != reasons.end())
      return given->second;
    return inlinesOnlyAlways ? "not marked alwaysinline" : "no reason given";
  }

  CallSites &calls;
  // What the running inliner has said, by caller and callee.
  std::map<std::pair<const llvm::Function *, std::string>, std::string> reasons;
  std::map<FunctionId, Look> looks;
};

} // namespace passdelta
