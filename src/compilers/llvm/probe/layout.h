// Every assumption of the probe without headers about how C++ lays out LLVM's objects. The wide
// tests compare them with real headers, and a trial compile checks them on each LLVM before its
// first use.
#pragma once

#include "native/probe/containers.h"

#include <stddef.h>

// llvm::SmallVector. Its own storage follows.
typedef struct Vector {
  void *items;
  uint32_t size, capacity;
} Vector;

// libstdc++'s std::function.
typedef struct StdFunction {
  void *storage[2];
  bool (*manage)(struct StdFunction *to, const struct StdFunction *from, int operation);
  void (*invoke)(void);
} StdFunction;
enum { CloneOperation = 2 };

// llvm::unique_function. Up to LLVM 22 it points to a table, with flags in the pointer's low bits.
typedef struct UniqueFunction {
  void *storage[3];
  uintptr_t tableOrCall;
  // From LLVM 23 on. Without `to` it only destroys.
  void (*destroyOrMove)(struct UniqueFunction *to, struct UniqueFunction *from);
} UniqueFunction;
typedef struct __attribute__((aligned(8))) CallbackTable {
  void (*call)(void);
  void (*move)(void *to, void *from);
  void (*destroy)(void *callable);
} CallbackTable;
enum { IsInlineBit = 2, HasDestructorBit = 4 };
static inline size_t uniqueFunctionSize(unsigned major) {
  return sizeof(UniqueFunction) - (major < 23 ? sizeof(void *) : 0);
}

// PassInstrumentationCallbacks starts with these vectors of unique_function.
enum { ShouldRunList = 0, BeforePassList = 2, AfterPassList = 3, InvalidatedList = 4 };
enum { CallbackLists = 8, InlineCallbacks = 4 };

// PassBuilder ends in a row of vectors of std::function. The callbacks' address comes before it,
// and from LLVM 22 on the file system's after that.
enum { BuilderLists = 16, SmallLists = 9, InlineFunctions = 2, MaxBuilderStart = 1024 };
static inline size_t wordsFromCallbacksToRow(unsigned major) { return major >= 22 ? 2 : 1; }

// The places in that row, in the order of `ExtensionPoint`. LLVM 14 lacks two.
static inline int extensionList(unsigned major, int point) {
  static const int oldest[] = {7, 8, -1, 6, -1}, later[] = {10, 11, 6, 7, 8};
  return major < 15 ? oldest[point] : later[point] + (major >= 21);
}
enum { ThinPreLinkPhase = 1, FullPreLinkPhase = 3 };

// llvm::Any points to this. One of its virtual functions gives the address of the type's id.
typedef struct AnyStorage {
  const void *(*const *functions)(const struct AnyStorage *);
  const void *value;
} AnyStorage;
enum { AnyIdFunction = 3 };

// llvm::CallbackVH. ValueHandleBase starts at `previousAndKind`.
typedef struct Handle {
  const struct HandleFunctions *functions;
  uintptr_t previousAndKind;
  void *next;
  const void *value;
} Handle;
typedef struct HandleFunctions {
  void (*anchor)(Handle *);
  void (*deleted)(Handle *);
  void (*replaced)(Handle *);
} HandleFunctions;
// In the upper two of the three low bits.
enum { CallbackKind = 1 << 1 };

// llvm::Instruction. Value's SubclassID is the same for all of one opcode. The links point to the
// neighbours' links, and past a block's ends to something that is no instruction.
typedef struct InstructionLayout {
  unsigned char value[24];
  const char *previous, *next;
} InstructionLayout;
static inline size_t subclassIdOffset(unsigned major) { return major < 18 ? 16 : 0; }
static inline const InstructionLayout *instructionAt(const char *links) {
  return (const InstructionLayout *)(links - offsetof(InstructionLayout, previous));
}

// LazyCallGraph::SCC and LazyCallGraph::Node.
typedef struct SccLayout {
  void *outer;
  Vector nodes;
} SccLayout;
typedef struct NodeLayout {
  void *graph;
  const void *function;
} NodeLayout;

// PreservedAnalyses is two SmallPtrSets, each with room for two entries after its header.
// Everything is preserved if the first holds only `allKey`, and the second nothing.
static inline bool preservesAll(const void *preserved, const void *allKey) {
  const void *const *first = (const void *const *)preserved;
  const void *const *entries = (const void *const *)first[0];
  const uintptr_t header = (uintptr_t)entries - (uintptr_t)first;
  if (header > 4 * sizeof(void *))
    return false;
  // Up to LLVM 19 the address of the room comes before that of the entries.
  const size_t pointers = first[1] == first[0] ? 2 : 1;
  const uint32_t *sizes = (const uint32_t *)(first + pointers);
  const uint32_t *secondSizes = (const uint32_t *)(entries + 2 + pointers);
  return sizes[1] == 1 && entries[0] == allKey && secondSizes[1] == 0;
}

// llvm::Pass, of the pass manager that runs machine passes. Two destructors come first.
typedef struct LegacyPass {
  const struct LegacyPassFunctions *functions;
  const void *resolver, *id;
  unsigned kind;
} LegacyPass;
typedef struct LegacyPassFunctions {
  void *destructors[2];
  Text (*name)(const LegacyPass *);
} LegacyPassFunctions;
enum { LastPassKind = 6 };

// llvm::PassInfo starts with these.
typedef struct LegacyPassInfo {
  Text name, argument;
  const void *id;
} LegacyPassInfo;

// llvm::PassRegistrationListener.
typedef struct PassListener {
  const struct PassListenerFunctions *functions;
} PassListener;
typedef struct PassListenerFunctions {
  void *destructors[2];
  void (*registered)(PassListener *, const LegacyPassInfo *);
  void (*enumerated)(PassListener *, const LegacyPassInfo *);
} PassListenerFunctions;

// PrettyStackTraceEntry. Only a PassManagerPrettyStackEntry has the last two fields.
typedef struct StackEntry {
  const struct StackEntryFunctions *functions;
  const struct StackEntry *next;
  const LegacyPass *pass;
  const void *value;
} StackEntry;
typedef struct StackEntryFunctions {
  void *destructors[2];
  void (*print)(const StackEntry *, void *stream);
} StackEntryFunctions;
// From a vtable's symbol to what objects point at, and room for a raw_fd_ostream.
enum { VtableStart = 16, MaxStreamSize = 512 };
