// ir.h by LLVM's C API.
#pragma once

#include "c_api.h"
#include "layout.h"

static unsigned majorVersion;
// For each number of the C API, the place in `Opcodes`.
static unsigned char opcodePlaces[256];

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

// Before LLVM 21, debug records can be calls in the instruction list.
static bool isDebugRecord(Ref instruction, unsigned opcode) {
  return majorVersion < 21 && opcode == CallOpcode && LLVMIsADbgInfoIntrinsic(instruction);
}

static void forEachInstruction(const IrFunction *function, void (*visit)(void *, const void *),
                               void *context) {
  for (Ref block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
    for (Ref next = LLVMGetFirstInstruction(block); next; next = LLVMGetNextInstruction(next))
      if (!isDebugRecord(next, LLVMGetInstructionOpcode(next)))
        visit(context, next);
}

static Text opcodeName(unsigned place) { return textOf(Opcodes[place].name); }

// Walking one block alone waits for memory at each step. Taking a step in each of several does not.
static uint32_t finishWalks(Ref *walks, size_t active, Histogram *histogram) {
  uint32_t instructions = 0;
  while (active > 0) {
    size_t kept = 0;
    for (size_t index = 0; index < active; ++index) {
      const unsigned opcode = LLVMGetInstructionOpcode(walks[index]);
      const uint32_t counts = !isDebugRecord(walks[index], opcode);
      histogram->byCode[opcodePlaces[opcode & 255]] += counts;
      instructions += counts;
      Ref next = LLVMGetNextInstruction(walks[index]);
      prefetchValue(next, 64);
      walks[kept] = next;
      kept += next != NULL;
    }
    active = kept;
  }
  return instructions;
}

static const Sizes *countFunction(const IrFunction *function, BlockTrail *trail,
                                  Histogram *histogram, Trace *trace) {
  Ref walks[BlocksAtOnce];
  size_t started = 0;
  uint32_t blocks = 0, instructions = 0;
  for (Ref block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
    followTrail(trail, block, blocks++);
    walks[started] = LLVMGetFirstInstruction(block);
    prefetchValue(walks[started], 64);
    started += walks[started] != NULL;
    if (started == BlocksAtOnce) {
      instructions += finishWalks(walks, started, histogram);
      started = 0;
    }
  }
  instructions += finishWalks(walks, started, histogram);
  return histogramTake(histogram, blocks, instructions, trace, opcodeName);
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
