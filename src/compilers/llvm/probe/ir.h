// All that the observer needs from LLVM. The observer is both C and C++, and has two back ends:
// headerless.c, which is compiled with passdelta, and plugin.cpp, which is built from headers.
#pragma once

#include "native/probe/histogram.h"

#ifdef __cplusplus
#include "compat.h"
typedef llvm::Module IrModule;
typedef llvm::Function IrFunction;
#else
typedef struct IrModule IrModule;
typedef struct IrFunction IrFunction;
#endif

static unsigned llvmMajor(void);
// Any address within LLVM's own library.
static const void *addressInLlvm(void);

static Text moduleIdentifier(const IrModule *module);
static Text moduleSource(const IrModule *module);
// Each of these may return null.
static const IrFunction *firstFunction(const IrModule *module);
static const IrFunction *lastFunction(const IrModule *module);
static const IrFunction *nextFunction(const IrFunction *function);
static const IrFunction *previousFunction(const IrFunction *function);
static const IrFunction *functionNamed(const IrModule *module, const char *name);
static const IrModule *moduleOf(const IrFunction *function);
static const void *entryBlockOf(const IrFunction *function);
static const void *nextBlock(const void *block);
static Text functionName(const IrFunction *function);

static void forEachCaller(const IrFunction *function, void (*visit)(void *, const IrFunction *),
                          void *context);
// Without debug records.
static void forEachInstruction(const IrFunction *function, void (*visit)(void *, const void *),
                               void *context);

// Where a function's blocks were at its last count, which foretells the next. They may have been
// freed, which does not matter to a prefetch.
typedef ARRAY(const void *) BlockTrail;
enum { BlocksAhead = 12, BlocksAtOnce = 32 };

// The fields that are read lie in a value's first `bytes`, which may span two cache lines.
static inline void prefetchValue(const void *value, size_t bytes) {
  __builtin_prefetch(value);
  __builtin_prefetch((const char *)value + bytes - 1);
}

static inline void prefetchTrail(const BlockTrail *trail) {
  for (size_t position = 0; position < BlocksAhead && position < trail->size; ++position)
    prefetchValue(trail->items[position], 64);
}

static inline void followTrail(BlockTrail *trail, const void *block, size_t position) {
  if (position + BlocksAhead < trail->size)
    prefetchValue(trail->items[position + BlocksAhead], 64);
  if (position < trail->size)
    trail->items[position] = block;
  else
    APPEND(*trail, block);
}

// Both ends belong to it. They are null in an empty block.
typedef struct InstructionRange {
  const void *first, *last;
} InstructionRange;

static inline InstructionRange instructionsOf(const void *block);
static inline InstructionRange withoutEnds(InstructionRange range);
static inline unsigned histogramCode(const void *instruction);
// All but debug records are.
static inline bool isCounted(const void *instruction, unsigned code);
static Text opcodeName(unsigned code);

// Hears of a value's deletion. Zeroed, it watches nothing.
typedef struct Watch {
  // LLVM's value handle.
  void *handle[6];
  const void *value;
  // The watch has stopped by then, and may be freed. The value is still there.
  void (*onDeleted)(struct Watch *watch, const void *value);
  void *context;
} Watch;

// Null stops it.
static void watchValue(Watch *watch, const void *value);

typedef enum UnitKind { FunctionUnit, LoopUnit, SccUnit, ModuleUnit, OtherUnit } UnitKind;

// What a pass runs on.
typedef struct Unit {
  UnitKind kind;
  const void *ir;
} Unit;

// Null past the last.
static const IrFunction *functionInScc(const void *scc, size_t index);

// As text. Without a function it is the module's.
static void printIr(const IrModule *module, const IrFunction *function, FILE *out);
// What `opt -passes` calls a pass, or nothing.
static Text pipelineNameOf(void *callbacks, Text pass);
