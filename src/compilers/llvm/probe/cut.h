// For `try --without`: cuts off the bodies of functions before any pass has seen them. C and C++.
//
// The new body returns a value that the optimizer cannot know. A trap or a constant would let it
// delete the code that follows each call too. The old blocks stay behind, unreachable.
#pragma once

#include "fingerprint.h"
#include "native/probe/skip.h"

#include <dlfcn.h>

// Only this rare job needs these functions, so they are looked up when they are called.
#define CALL_LLVM(Result, name, parameters, ...)                                                   \
  ((Result(*) parameters)dlsym(RTLD_DEFAULT, name))(__VA_ARGS__) // NOLINT(*-macro-parentheses)

typedef const void *Opaque;

static inline Opaque askLlvm(const char *name, Opaque subject) {
  return CALL_LLVM(Opaque, name, (Opaque), subject);
}

// Tells the optimizer that the memory at `pointer` may hold anything now.
static inline void clobber(Opaque builder, Opaque context, Opaque pointer) {
  Opaque parameter = askLlvm("LLVMTypeOf", pointer);
  Opaque type = CALL_LLVM(Opaque, "LLVMFunctionType", (Opaque, Opaque *, unsigned, int),
                          askLlvm("LLVMVoidTypeInContext", context), &parameter, 1, 0);
  const char *constraints = "r,~{memory}";
  Opaque assembly =
      CALL_LLVM(Opaque, "LLVMGetInlineAsm",
                (Opaque, const char *, size_t, const char *, size_t, int, int, int, int), type, "",
                0, constraints, strlen(constraints), 1, 0, 0, 0);
  CALL_LLVM(Opaque, "LLVMBuildCall2", (Opaque, Opaque, Opaque, Opaque *, unsigned, const char *),
            builder, type, assembly, &pointer, 1, "");
}

static inline void cutBody(const IrFunction *function) {
  enum { VoidTypeKind = 0 };
  Opaque context = askLlvm("LLVMGetModuleContext", moduleOf(function));
  Opaque builder = askLlvm("LLVMCreateBuilderInContext", context);
  Opaque block = CALL_LLVM(Opaque, "LLVMInsertBasicBlockInContext", (Opaque, Opaque, const char *),
                           context, entryBlockOf(function), "cut");
  CALL_LLVM(void, "LLVMPositionBuilderAtEnd", (Opaque, Opaque), builder, block);
  Opaque result = askLlvm("LLVMGetReturnType", askLlvm("LLVMGlobalGetValueType", function));
  if (hasAttribute(function, ~0U, "noreturn")) {
    // Its callers have no code after the call, so it must not return now either.
    Opaque loop = CALL_LLVM(Opaque, "LLVMAppendBasicBlockInContext", (Opaque, Opaque, const char *),
                            context, function, "wait");
    CALL_LLVM(Opaque, "LLVMBuildBr", (Opaque, Opaque), builder, loop);
    CALL_LLVM(void, "LLVMPositionBuilderAtEnd", (Opaque, Opaque), builder, loop);
    clobber(builder, context, function);
    CALL_LLVM(Opaque, "LLVMBuildBr", (Opaque, Opaque), builder, loop);
  } else if (CALL_LLVM(int, "LLVMGetTypeKind", (Opaque), result) == VoidTypeKind) {
    if (hasAttribute(function, 1, "sret"))
      clobber(builder, context, askLlvm("LLVMGetFirstParam", function));
    askLlvm("LLVMBuildRetVoid", builder);
  } else {
    Opaque slot =
        CALL_LLVM(Opaque, "LLVMBuildAlloca", (Opaque, Opaque, const char *), builder, result, "");
    clobber(builder, context, slot);
    Opaque value = CALL_LLVM(Opaque, "LLVMBuildLoad2", (Opaque, Opaque, Opaque, const char *),
                             builder, result, slot, "");
    CALL_LLVM(Opaque, "LLVMBuildRet", (Opaque, Opaque), builder, value);
  }
  CALL_LLVM(void, "LLVMDisposeBuilder", (Opaque), builder);
}

static inline void cutBodies(const IrModule *module) {
  for (const IrFunction *next = firstFunction(module); next; next = nextFunction(next))
    if (entryBlockOf(next) && isSkipped(textOf(BODY), withoutEscape(functionName(next))))
      cutBody(next);
}
