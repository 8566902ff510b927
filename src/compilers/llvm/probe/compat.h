// Everything that differs between LLVM 14 and later versions.
#pragma once

#include "llvm/ADT/Any.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif
#if LLVM_VERSION_MAJOR >= 21
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Pass.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#endif

#include <optional>
#include <string_view>

namespace passdelta {

inline std::string_view view(llvm::StringRef text) { return {text.data(), text.size()}; }

// The IR that a pass runs on, or null if it is of another type.
template <typename IrUnit> const IrUnit *unitAs(const llvm::Any &unit) {
#if LLVM_VERSION_MAJOR >= 16
  const auto *pointer = llvm::any_cast<const IrUnit *>(&unit);
  return pointer ? *pointer : nullptr;
#else
  return llvm::any_isa<const IrUnit *>(unit) ? llvm::any_cast<const IrUnit *>(unit) : nullptr;
#endif
}

// Before LLVM 21, debug records can be calls in the instruction list.
inline bool isDebugRecord([[maybe_unused]] const llvm::Instruction &instruction) {
#if LLVM_VERSION_MAJOR >= 21
  return false;
#else
  return llvm::isa<llvm::DbgInfoIntrinsic>(instruction);
#endif
}

// Its opcode, but one for both of LLVM 23's `br`.
inline unsigned codeOf(const llvm::Instruction &instruction) {
#if LLVM_VERSION_MAJOR >= 23
  if (instruction.getOpcode() == llvm::Instruction::CondBr)
    return llvm::Instruction::UncondBr;
#endif
  return instruction.getOpcode();
}

inline std::optional<uint64_t> entryCountOf(const llvm::Function &function) {
  const auto count = function.getEntryCount();
#if LLVM_VERSION_MAJOR >= 23
  return count;
#else
  return count ? std::optional(count->getCount()) : std::nullopt;
#endif
}

// Visits the records that say where a variable is, whether they are calls or, from LLVM 19 on, not.
template <typename Visit> void forEachVariableRecord(const llvm::Function &function, Visit visit) {
  for (const llvm::BasicBlock &block : function)
    for (const llvm::Instruction &instruction : block) {
#if LLVM_VERSION_MAJOR >= 19
      if (instruction.DebugMarker)
        for (const llvm::DbgRecord &record : instruction.DebugMarker->StoredDbgRecords)
          if (const auto *ofVariable = llvm::dyn_cast<llvm::DbgVariableRecord>(&record))
            visit(*ofVariable);
#endif
#if LLVM_VERSION_MAJOR < 21
      if (const auto *call = llvm::dyn_cast<llvm::DbgVariableIntrinsic>(&instruction))
        visit(*call);
#endif
    }
}

// A record of an assignment has both a value and an address, and either is a location.
#if LLVM_VERSION_MAJOR >= 19
inline bool hasLocation(const llvm::DbgVariableRecord &record) {
  // Most hold one value, and checking that here is much faster than the general test.
  if (const auto *one = llvm::dyn_cast_or_null<llvm::ValueAsMetadata>(record.getRawLocation()))
    if (!llvm::isa<llvm::UndefValue>(one->getValue()))
      return true;
  return !record.isKillLocation() || (record.isDbgAssign() && !record.isKillAddress());
}
#endif
#if LLVM_VERSION_MAJOR < 21
inline bool hasLocation(const llvm::DbgVariableIntrinsic &record) {
#if LLVM_VERSION_MAJOR >= 16
  const auto *assignment = llvm::dyn_cast<llvm::DbgAssignIntrinsic>(&record);
  if (assignment && !assignment->isKillAddress())
    return true;
  const bool isKilled = record.isKillLocation();
#else
  const bool isKilled = record.isUndef();
#endif
  // A deleted value leaves an empty node.
  return !isKilled && (record.hasArgList() || !llvm::isa<llvm::MDNode>(record.getRawLocation()));
}
#endif

// For two different values of one attribute: a narrower `range`, or more that it `initializes`.
inline bool hasStrongerRanges([[maybe_unused]] llvm::Attribute old,
                              [[maybe_unused]] llvm::Attribute now) {
#if LLVM_VERSION_MAJOR >= 19
  if (now.isConstantRangeAttribute())
    return old.getRange().getBitWidth() == now.getRange().getBitWidth() &&
           old.getRange().contains(now.getRange());
  if (now.isConstantRangeListAttribute())
    return llvm::all_of(old.getInitializes(), [&](const llvm::ConstantRange &part) {
      return llvm::any_of(now.getInitializes(),
                          [&](const llvm::ConstantRange &whole) { return whole.contains(part); });
    });
#endif
  return false;
}

// Later versions have the context note in its handler that there was an error.
template <typename Handler>
auto copyErrorState(const Handler &from, Handler &to, int) -> decltype(void(to.HasErrors)) {
  to.HasErrors = from.HasErrors;
}
template <typename Handler> void copyErrorState(const Handler &, Handler &, long) {}
inline void copyErrorState(const llvm::DiagnosticHandler &from, llvm::DiagnosticHandler &to) {
  copyErrorState(from, to, 0);
}

// Calls a function, unless it is null, before code is generated for a module. Before LLVM 21 the
// last chance is the IR pipeline, after which rustc replaces the diagnostic handler.
class CodeGenerationHook {
public:
  using Callback = void (*)(const llvm::Module &);
#if LLVM_VERSION_MAJOR >= 21
  explicit CodeGenerationHook(Callback callback) {
    if (callback)
      registration.emplace([=](llvm::TargetMachine &, llvm::legacy::PassManagerBase &passes,
                               llvm::TargetPassConfig *) {
        passes.add(std::make_unique<Start>(callback).release());
      });
  }
  void pipelineStarts(const llvm::Module &) const {}

private:
  struct Start : llvm::ModulePass {
    explicit Start(Callback callback) : ModulePass(id), callback(callback) {}
    llvm::StringRef getPassName() const override { return "passdelta"; }
    void getAnalysisUsage(llvm::AnalysisUsage &usage) const override { usage.setPreservesAll(); }
    bool runOnModule(llvm::Module &module) override {
      callback(module);
      return false;
    }

    static inline char id = 0;
    Callback callback;
  };

  std::optional<llvm::RegisterTargetPassConfigCallback> registration;
#else
  explicit CodeGenerationHook(Callback callback) : callback(callback) {}
  void pipelineStarts(const llvm::Module &module) const {
    if (callback)
      callback(module);
  }

private:
  Callback callback;
#endif
};

// The extension points that LLVM 15 added. Without them `callback` is never called.
#if LLVM_VERSION_MAJOR >= 15
template <typename Callback>
void atOptimizerEarly(llvm::PassBuilder &builder, const Callback &callback) {
  builder.registerOptimizerEarlyEPCallback(callback);
}
template <typename Callback>
void atFullLtoStart(llvm::PassBuilder &builder, const Callback &callback) {
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(callback);
}
#else
template <typename Callback> void atOptimizerEarly(llvm::PassBuilder &, const Callback &) {}
template <typename Callback> void atFullLtoStart(llvm::PassBuilder &, const Callback &) {}
#endif

// Extension points are told the LTO phase from LLVM 20 on.
inline bool isPreLink() { return false; }
inline bool isPreLink(llvm::ThinOrFullLTOPhase phase) {
  return phase == llvm::ThinOrFullLTOPhase::ThinLTOPreLink ||
         phase == llvm::ThinOrFullLTOPhase::FullLTOPreLink;
}

} // namespace passdelta
