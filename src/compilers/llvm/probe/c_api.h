// The functions of LLVM that the probe without headers calls: its C API, and a few others by their
// mangled names. The compiler's process supplies them.
#pragma once

#include "ir.h"

typedef const void *Ref;

void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) __attribute__((weak));
void LLVMContextSetOpaquePointers(Ref context, int on) __attribute__((weak));
const char *LLVMGetModuleIdentifier(Ref module, size_t *size);
const char *LLVMGetSourceFileName(Ref module, size_t *size);
const char *LLVMGetValueName2(Ref value, size_t *size);
Ref LLVMGetFirstFunction(Ref module), LLVMGetLastFunction(Ref module);
Ref LLVMGetNextFunction(Ref function), LLVMGetPreviousFunction(Ref function);
Ref LLVMGetNamedFunction(Ref module, const char *name), LLVMGetGlobalParent(Ref function);
Ref LLVMGetFirstBasicBlock(Ref function), LLVMGetNextBasicBlock(Ref block);
Ref LLVMGetFirstInstruction(Ref block), LLVMGetNextInstruction(Ref instruction);
Ref LLVMGetLastInstruction(Ref block);
Ref LLVMGetInstructionParent(Ref instruction), LLVMGetBasicBlockParent(Ref block);
Ref LLVMGetFirstUse(Ref value), LLVMGetNextUse(Ref use), LLVMGetUser(Ref use);
Ref LLVMIsAInstruction(Ref value), LLVMIsADbgInfoIntrinsic(Ref value);
unsigned LLVMGetInstructionOpcode(Ref instruction);
char *LLVMPrintModuleToString(Ref module), *LLVMPrintValueToString(Ref value);
void LLVMDisposeMessage(char *message);

void addToUseList(void *handle) __asm__("_ZN4llvm15ValueHandleBase12AddToUseListEv");
void removeFromUseList(void *handle) __asm__("_ZN4llvm15ValueHandleBase17RemoveFromUseListEv");
Text passNameForClass(void *callbacks, Text name) __asm__(
    "_ZN4llvm28PassInstrumentationCallbacks23getPassNameForClassNameENS_9StringRefE");

// Large, so that it is returned in memory as llvm::Error is.
typedef struct Error {
  void *payload[4];
} Error;
Error parseModulePasses(void *builder, void *passes, Text text) __asm__(
    "_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_6ModuleENS_15AnalysisManagerIS2_"
    "JEEEJEEENS_9StringRefE");

extern const char allAnalysesKey __asm__("_ZN4llvm17PreservedAnalyses14AllAnalysesKeyE");
extern const char functionTypeId __asm__("_ZN4llvm3Any6TypeIdIPKNS_8FunctionEE2IdE");
extern const char loopTypeId __asm__("_ZN4llvm3Any6TypeIdIPKNS_4LoopEE2IdE");
extern const char sccTypeId __asm__("_ZN4llvm3Any6TypeIdIPKNS_13LazyCallGraph3SCCEE2IdE");
extern const char moduleTypeId __asm__("_ZN4llvm3Any6TypeIdIPKNS_6ModuleEE2IdE");

// In LLVM's own order, which rows follow, each with its numbers in the C API. LLVM 23 has two `br`.
static const struct {
  const char *name;
  unsigned char numbers[3];
} Opcodes[] = {
    {"unknown", {0}},
    {"ret", {1}},
    {"br", {2, 70, 71}},
    {"switch", {3}},
    {"indirectbr", {4}},
    {"invoke", {5}},
    {"resume", {58}},
    {"unreachable", {7}},
    {"cleanupret", {61}},
    {"catchret", {62}},
    {"catchswitch", {65}},
    {"callbr", {67}},
    {"fneg", {66}},
    {"add", {8}},
    {"fadd", {9}},
    {"sub", {10}},
    {"fsub", {11}},
    {"mul", {12}},
    {"fmul", {13}},
    {"udiv", {14}},
    {"sdiv", {15}},
    {"fdiv", {16}},
    {"urem", {17}},
    {"srem", {18}},
    {"frem", {19}},
    {"shl", {20}},
    {"lshr", {21}},
    {"ashr", {22}},
    {"and", {23}},
    {"or", {24}},
    {"xor", {25}},
    {"alloca", {26}},
    {"load", {27}},
    {"store", {28}},
    {"getelementptr", {29}},
    {"fence", {55}},
    {"cmpxchg", {56}},
    {"atomicrmw", {57}},
    {"trunc", {30}},
    {"zext", {31}},
    {"sext", {32}},
    {"fptoui", {33}},
    {"fptosi", {34}},
    {"uitofp", {35}},
    {"sitofp", {36}},
    {"fptrunc", {37}},
    {"fpext", {38}},
    {"ptrtoint", {39}},
    {"ptrtoaddr", {69}},
    {"inttoptr", {40}},
    {"bitcast", {41}},
    {"addrspacecast", {60}},
    {"cleanuppad", {64}},
    {"catchpad", {63}},
    {"icmp", {42}},
    {"fcmp", {43}},
    {"phi", {44}},
    {"call", {45}},
    {"select", {46}},
    {"va_arg", {49}},
    {"extractelement", {50}},
    {"insertelement", {51}},
    {"shufflevector", {52}},
    {"extractvalue", {53}},
    {"insertvalue", {54}},
    {"landingpad", {59}},
    {"freeze", {68}},
};
enum { CallOpcode = 45 };
