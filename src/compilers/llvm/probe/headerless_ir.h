// ir.h by LLVM's C API. Counting reads instructions directly: two calls for each cost too much.
#pragma once

#include "c_api.h"
#include "layout.h"

static unsigned majorVersion;
// For each number of the C API, the place in `Opcodes`.
static unsigned char opcodePlaces[256];
// The same for each SubclassID that has been seen, and else 0. All threads write the same values.
static unsigned char subclassPlaces[256];

__attribute__((constructor)) static void learnVersion(void) {
  // Only LLVM 16 and later tell it.
  majorVersion = LLVMContextSetOpaquePointers ? 15 : 14;
  if (LLVMGetVersion)
    LLVMGetVersion(&majorVersion, NULL, NULL);
  for (size_t place = 1; place < sizeof Opcodes / sizeof *Opcodes; ++place)
    for (size_t index = 0; index < 3 && Opcodes[place].numbers[index]; ++index)
      opcodePlaces[Opcodes[place].numbers[index]] = (unsigned char)place;
}

static unsigned llvmMajor(void) { return majorVersion; }
static const void *addressInLlvm(void) { return (const void *)LLVMGetFirstFunction; }

static Text textFrom(const char *(*get)(Ref, size_t *), Ref owner) {
  Text text = {NULL, 0};
  text.data = get(owner, &text.size);
  return text;
}

static Text moduleIdentifier(const IrModule *module) {
  return textFrom(LLVMGetModuleIdentifier, module);
}
static Text moduleSource(const IrModule *module) { return textFrom(LLVMGetSourceFileName, module); }
static Text functionName(const IrFunction *function) {
  return textFrom(LLVMGetValueName2, function);
}
static const IrFunction *firstFunction(const IrModule *module) {
  return LLVMGetFirstFunction(module);
}
static const IrFunction *lastFunction(const IrModule *module) {
  return LLVMGetLastFunction(module);
}
static const IrFunction *nextFunction(const IrFunction *function) {
  return LLVMGetNextFunction(function);
}
static const IrFunction *previousFunction(const IrFunction *function) {
  return LLVMGetPreviousFunction(function);
}
static const IrFunction *functionNamed(const IrModule *module, const char *name) {
  return LLVMGetNamedFunction(module, name);
}
static const IrModule *moduleOf(const IrFunction *function) {
  return LLVMGetGlobalParent(function);
}
static const void *entryBlockOf(const IrFunction *function) {
  return LLVMGetFirstBasicBlock(function);
}

static void forEachCaller(const IrFunction *function, void (*visit)(void *, const IrFunction *),
                          void *context) {
  for (Ref use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
    Ref call = LLVMIsAInstruction(LLVMGetUser(use));
    Ref block = call ? LLVMGetInstructionParent(call) : NULL;
    if (block && LLVMGetBasicBlockParent(block))
      visit(context, LLVMGetBasicBlockParent(block));
  }
}

static inline unsigned histogramCode(const void *instruction) {
  const InstructionLayout *layout = instruction;
  unsigned char *known = &subclassPlaces[layout->value[subclassIdOffset(majorVersion)]];
  unsigned char place = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (place == 0) {
    place = opcodePlaces[LLVMGetInstructionOpcode(instruction) & 255];
    __atomic_store_n(known, place, __ATOMIC_RELAXED);
  }
  return place;
}

// Before LLVM 21, debug records can be calls in the instruction list.
static inline bool isCounted(const void *instruction, unsigned code) {
  return majorVersion >= 21 || code != opcodePlaces[CallOpcode] ||
         !LLVMIsADbgInfoIntrinsic(instruction);
}

static void forEachInstruction(const IrFunction *function, void (*visit)(void *, const void *),
                               void *context) {
  for (Ref block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
    for (Ref next = LLVMGetFirstInstruction(block); next; next = LLVMGetNextInstruction(next))
      if (isCounted(next, histogramCode(next)))
        visit(context, next);
}

static Text opcodeName(unsigned code) { return textOf(Opcodes[code].name); }

static const void *nextBlock(const void *block) { return LLVMGetNextBasicBlock(block); }

static inline InstructionRange instructionsOf(const void *block) {
  return (InstructionRange){LLVMGetFirstInstruction(block), LLVMGetLastInstruction(block)};
}

static inline InstructionRange withoutEnds(InstructionRange range) {
  const InstructionLayout *first = range.first, *last = range.last;
  return (InstructionRange){instructionAt(first->next), instructionAt(last->previous)};
}

static void ignoreEvent(Handle *handle) { (void)handle; }

static void valueDies(Handle *handle) {
  Watch *watch = (Watch *)handle;
  const void *value = watch->value;
  watchValue(watch, NULL);
  watch->onDeleted(watch, value);
}

static void watchValue(Watch *watch, const void *value) {
  static const HandleFunctions functions = {ignoreEvent, valueDies, ignoreEvent};
  Handle *handle = (Handle *)watch->handle;
  if (watch->value)
    removeFromUseList(&handle->previousAndKind);
  *handle = (Handle){&functions, CallbackKind, NULL, value};
  watch->value = value;
  if (value)
    addToUseList(&handle->previousAndKind);
}

static Unit unitOf(const AnyStorage *const *any) {
  const void *type = (*any)->functions[AnyIdFunction](*any);
  const UnitKind kind = type == &functionTypeId ? FunctionUnit
                        : type == &loopTypeId   ? LoopUnit
                        : type == &sccTypeId    ? SccUnit
                        : type == &moduleTypeId ? ModuleUnit
                                                : OtherUnit;
  return (Unit){kind, (*any)->value};
}

static const IrFunction *functionInScc(const void *scc, size_t index) {
  const Vector *nodes = &((const SccLayout *)scc)->nodes;
  return index < nodes->size ? ((const NodeLayout *const *)nodes->items)[index]->function : NULL;
}

static void printIr(const IrModule *module, const IrFunction *function, FILE *out) {
  char *text = function ? LLVMPrintValueToString(function) : LLVMPrintModuleToString(module);
  fputs(text, out);
  LLVMDisposeMessage(text);
}

static Text pipelineNameOf(void *callbacks, Text pass) { return passNameForClass(callbacks, pass); }
