// Looks at values and types. C and C++.
#pragma once

#include "ir.h"

// Of LLVM's C API, which both back ends can call. Its own header would give them other types.
#ifdef __cplusplus
extern "C" {
#endif
int operandCount(const void *value) __asm__("LLVMGetNumOperands");
const void *operandAt(const void *value, unsigned index) __asm__("LLVMGetOperand");
int valueKind(const void *value) __asm__("LLVMGetValueKind");
int linkageOf(const void *global) __asm__("LLVMGetLinkage");
const void *typeOf(const void *value) __asm__("LLVMTypeOf");
int typeKind(const void *type) __asm__("LLVMGetTypeKind");
unsigned integerWidth(const void *type) __asm__("LLVMGetIntTypeWidth");
unsigned long long integerValue(const void *constant) __asm__("LLVMConstIntGetZExtValue");
double realValue(const void *constant, int *losesInfo) __asm__("LLVMConstRealGetDouble");
const char *valueName(const void *value, size_t *size) __asm__("LLVMGetValueName2");
unsigned attributeKind(const char *name, size_t size) __asm__("LLVMGetEnumAttributeKindForName");
const void *attributeAt(const void *function, unsigned position,
                        unsigned kind) __asm__("LLVMGetEnumAttributeAtIndex");
const void *firstInstructionIn(const void *block) __asm__("LLVMGetFirstInstruction");
const void *instructionAfter(const void *instruction) __asm__("LLVMGetNextInstruction");
const void *asAlloca(const void *value) __asm__("LLVMIsAAllocaInst");
const void *allocatedType(const void *alloca) __asm__("LLVMGetAllocatedType");
const void *dataLayoutOf(const void *module) __asm__("LLVMGetModuleDataLayout");
unsigned long long sizeOfType(const void *layout, const void *type) __asm__("LLVMABISizeOfType");
const void *asCall(const void *value) __asm__("LLVMIsACallInst");
const void *asInvoke(const void *value) __asm__("LLVMIsAInvokeInst");
const void *calledValue(const void *call) __asm__("LLVMGetCalledValue");
unsigned fieldCount(const void *type) __asm__("LLVMCountStructElementTypes");
const void *fieldType(const void *type, unsigned index) __asm__("LLVMStructGetTypeAtIndex");
const void *elementType(const void *type) __asm__("LLVMGetElementType");
#ifdef __cplusplus
}
#endif

// The numbers of the C API, which never change.
enum {
  ArgumentValue = 0,
  BlockValue = 1,
  FunctionValue = 5,
  VariableValue = 8,
  IntegerValue = 18,
  RealValue = 19,
  InstructionValue = 24,
  IntegerType = 8,
  StructType = 10,
  ArrayType = 11,
  ScalableVectorType = 17,
  TargetExtensionType = 20,
  PrivateLinkage = 9,
};
