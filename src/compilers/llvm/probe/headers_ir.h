// ir.h by LLVM's headers.
#pragma once

#include "ir.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/ValueHandle.h"

namespace passdelta {

inline Text asText(llvm::StringRef text) { return {text.data(), text.size()}; }

class WatchHandle final : public llvm::CallbackVH {
public:
  WatchHandle(Watch &watch, const void *value)
      : CallbackVH(static_cast<const llvm::Value *>(value)), watch(watch) {}

private:
  void deleted() override {
    Watch &own = watch;
    const void *value = own.value;
    watchValue(&own, nullptr);
    own.onDeleted(&own, value);
  }

  Watch &watch;
};

inline Unit unitOf(const llvm::Any &ir) {
  if (const auto *function = unitAs<llvm::Function>(ir))
    return {FunctionUnit, function};
  if (const auto *loop = unitAs<llvm::Loop>(ir))
    return {LoopUnit, loop};
  if (const auto *scc = unitAs<llvm::LazyCallGraph::SCC>(ir))
    return {SccUnit, scc};
  const auto *module = unitAs<llvm::Module>(ir);
  return {module ? ModuleUnit : OtherUnit, module};
}

} // namespace passdelta

static unsigned llvmMajor() { return LLVM_VERSION_MAJOR; }
static const void *addressInLlvm() {
  return llvm::Instruction::getOpcodeName(llvm::Instruction::Ret);
}

static Text moduleIdentifier(const IrModule *module) {
  return passdelta::asText(llvm::StringRef(module->getModuleIdentifier()));
}
static Text moduleSource(const IrModule *module) {
  return passdelta::asText(llvm::StringRef(module->getSourceFileName()));
}
static const IrFunction *firstFunction(const IrModule *module) {
  return module->empty() ? nullptr : &*module->begin();
}
static const IrFunction *lastFunction(const IrModule *module) {
  return module->empty() ? nullptr : &*module->rbegin();
}
static const IrFunction *nextFunction(const IrFunction *function) {
  return function->getParent()->getFunctionList().getNextNode(*function);
}
static const IrFunction *previousFunction(const IrFunction *function) {
  return function->getParent()->getFunctionList().getPrevNode(*function);
}
static const IrFunction *functionNamed(const IrModule *module, const char *name) {
  return module->getFunction(name);
}
static const IrModule *moduleOf(const IrFunction *function) { return function->getParent(); }
static const void *entryBlockOf(const IrFunction *function) {
  return function->empty() ? nullptr : &function->front();
}
static Text functionName(const IrFunction *function) {
  return passdelta::asText(function->getName());
}

static void forEachCaller(const IrFunction *function, void (*visit)(void *, const IrFunction *),
                          void *context) {
  for (const llvm::User *user : function->users())
    if (const auto *call = llvm::dyn_cast<llvm::Instruction>(user); call && call->getParent())
      if (const llvm::Function *caller = call->getFunction())
        visit(context, caller);
}

static const void *nextBlock(const void *block) {
  return static_cast<const llvm::BasicBlock *>(block)->getNextNode();
}

static inline InstructionRange instructionsOf(const void *block) {
  const auto &list = *static_cast<const llvm::BasicBlock *>(block);
  return list.empty() ? InstructionRange{} : InstructionRange{&list.front(), &list.back()};
}

static inline const llvm::Instruction &asInstruction(const void *instruction) {
  return *static_cast<const llvm::Instruction *>(instruction);
}

static inline InstructionRange withoutEnds(InstructionRange range) {
  return {&*std::next(asInstruction(range.first).getIterator()),
          &*std::prev(asInstruction(range.last).getIterator())};
}

static inline unsigned histogramCode(const void *instruction) {
  return passdelta::codeOf(asInstruction(instruction));
}

static inline bool isCounted(const void *instruction, unsigned /*code*/) {
  return !passdelta::isDebugRecord(asInstruction(instruction));
}

static Text opcodeName(unsigned code) { return textOf(llvm::Instruction::getOpcodeName(code)); }

static void forEachInstruction(const IrFunction *function, void (*visit)(void *, const void *),
                               void *context) {
  for (const llvm::BasicBlock &block : *function)
    for (const llvm::Instruction &instruction : block)
      if (!passdelta::isDebugRecord(instruction))
        visit(context, &instruction);
}

static void watchValue(Watch *watch, const void *value) {
  using passdelta::WatchHandle;
  static_assert(sizeof(WatchHandle) <= sizeof watch->handle);
  if (std::exchange(watch->value, value))
    std::launder(reinterpret_cast<WatchHandle *>(watch->handle))->~WatchHandle();
  if (value)
    new (static_cast<void *>(watch->handle)) WatchHandle(*watch, value);
}

static const IrFunction *functionInScc(const void *scc, size_t index) {
  const auto &nodes = *static_cast<const llvm::LazyCallGraph::SCC *>(scc);
  const auto position = static_cast<int>(index);
  return position < nodes.size() ? &(nodes.begin() + position)->getFunction() : nullptr;
}

static void printIr(const IrModule *module, const IrFunction *function, FILE *out) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  function ? function->print(stream) : module->print(stream, nullptr);
  fputs(stream.str().c_str(), out);
}

static Text pipelineNameOf(void *callbacks, Text pass) {
  return passdelta::asText(
      static_cast<llvm::PassInstrumentationCallbacks *>(callbacks)->getPassNameForClassName(
          {pass.data, pass.size}));
}
