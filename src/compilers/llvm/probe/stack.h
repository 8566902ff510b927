// Counts the bytes of each function's fixed stack objects, and finds the callee that brought them.
// C and C++.
#pragma once

#include "size_cache.h"
#include "values.h"

// What is known of the function that has one symbol.
typedef struct StackUse {
  const Symbol *symbol;
  // As last counted. A callee keeps it when it is inlined and deleted by one pass.
  uint64_t bytes;
  // The symbol of each function that it calls, once for each call.
  ARRAY(uint32_t) calls;
  // While two lists of calls are compared: how many more the earlier has of this function.
  int64_t lostCalls;
} StackUse;

typedef struct Stacks {
  // By the id of the symbol.
  ARRAY(StackUse) uses;
  // Those of the function that is being counted.
  ARRAY(uint32_t) calls;
  const SizeCache *cache;
} Stacks;

// Asking for the size of a scalable vector would stop the compiler.
static inline bool hasFixedSize(const void *type) {
  int kind = typeKind(type);
  // A struct has either only scalable fields or none.
  while (kind == ArrayType || (kind == StructType && fieldCount(type) > 0)) {
    type = kind == ArrayType ? elementType(type) : fieldType(type, 0);
    kind = typeKind(type);
  }
  return kind != ScalableVectorType && kind != TargetExtensionType;
}

// An alloca outside the entry block, or with a count that is no constant, is a dynamic one.
static inline uint64_t stackBytesOf(const IrFunction *function) {
  const void *layout = dataLayoutOf(moduleOf(function));
  uint64_t bytes = 0;
  for (const void *next = firstInstructionIn(entryBlockOf(function)); next;
       next = instructionAfter(next)) {
    const void *count = asAlloca(next) ? operandAt(next, 0) : NULL;
    if (count && valueKind(count) == IntegerValue && integerWidth(typeOf(count)) <= 64 &&
        hasFixedSize(allocatedType(next)))
      bytes += integerValue(count) * sizeOfType(layout, allocatedType(next));
  }
  return bytes;
}

static inline void noteCall(void *context, const void *instruction) {
  Stacks *stacks = (Stacks *)context;
  if (!asCall(instruction) && !asInvoke(instruction))
    return;
  const Tracked *callee = findTracked(stacks->cache, (const IrFunction *)calledValue(instruction));
  if (callee && callee->symbol)
    APPEND(stacks->calls, callee->symbol->id);
}

// Of the calls that a function had and no longer has, the callee with the most stack. May be null.
static inline const StackUse *inlinedCallee(Stacks *stacks, const StackUse *caller) {
  StackUse *uses = stacks->uses.items;
  for (size_t index = 0; index < caller->calls.size; ++index)
    uses[caller->calls.items[index]].lostCalls = 0;
  for (size_t index = 0; index < caller->calls.size; ++index)
    ++uses[caller->calls.items[index]].lostCalls;
  for (size_t index = 0; index < stacks->calls.size; ++index)
    --uses[stacks->calls.items[index]].lostCalls;
  const StackUse *largest = NULL;
  uint64_t most = 0;
  for (size_t index = 0; index < caller->calls.size; ++index) {
    const StackUse *callee = &uses[caller->calls.items[index]];
    if (callee->lostCalls > 0 && callee->bytes * (uint64_t)callee->lostCalls > most) {
      largest = callee;
      most = callee->bytes * (uint64_t)callee->lostCalls;
    }
  }
  return largest;
}

// For the functions that the cache has just recounted.
static inline void updateStacks(Stacks *stacks, const SizeCache *cache) {
  Trace *trace = cache->trace;
  stacks->cache = cache;
  while (stacks->uses.size < trace->functions) {
    RESERVE(stacks->uses, stacks->uses.size + 1);
    memset(&stacks->uses.items[stacks->uses.size++], 0, sizeof(StackUse));
  }
  for (size_t index = 0; index < cache->recounts.size; ++index) {
    const Tracked *known = cache->recounts.items[index];
    if (!known->symbol || !known->function || !entryBlockOf(known->function))
      continue;
    StackUse *use = &stacks->uses.items[known->symbol->id];
    stacks->calls.size = 0;
    forEachInstruction(known->function, noteCall, stacks);
    const uint64_t bytes = stackBytesOf(known->function);
    const uint64_t reported = known->symbol->stackBytes;
    if (bytes != reported) {
      const StackUse *callee = bytes > reported ? inlinedCallee(stacks, use) : NULL;
      const Text name = callee ? withoutEscape(callee->symbol->name) : textOf("");
      traceStack(trace, known->symbol->id, bytes, name);
      known->symbol->stackBytes = bytes;
    }
    use->symbol = known->symbol;
    use->calls.size = 0;
    for (size_t call = 0; call < stacks->calls.size; ++call)
      APPEND(use->calls, stacks->calls.items[call]);
  }
  // Only now, since the inliner empties a callee in the same run in which its caller grows.
  for (size_t index = 0; index < cache->recounts.size; ++index) {
    const Symbol *symbol = cache->recounts.items[index]->symbol;
    if (symbol)
      stacks->uses.items[symbol->id].bytes = symbol->stackBytes;
  }
}

static inline void freeStacks(Stacks *stacks) {
  for (size_t index = 0; index < stacks->uses.size; ++index)
    free(stacks->uses.items[index].calls.items);
  free(stacks->uses.items);
  free(stacks->calls.items);
}
