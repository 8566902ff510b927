// The cache of function sizes, and which of them are stale.
//
// Sizes are kept by name, since a function that is replaced under its name is the same function.
// Functions are held by value handles, since passes free them and their addresses get reused.
#pragma once

#include "counting.h"

// What the trace last said about one name.
typedef struct Symbol {
  Text name;
  uint32_t id;
  Sizes sizes;
  uint64_t stackBytes;
  struct Tracked *owner;
} Symbol;

typedef struct Tracked {
  // Null once it is deleted.
  const IrFunction *function;
  Symbol *symbol;
  bool isStale;
  BlockTrail trail;
  // Counts from 0, for tables beside the cache.
  size_t index;
  struct SizeCache *cache;
  Watch self;
  // The inliner empties dead callees that are no part of its unit.
  Watch entryBlock;
  // Stands in for the name of a function that has none.
  char standInName[24];
} Tracked;

typedef ARRAY(Tracked *) TrackedList;

typedef struct SizeCache {
  // The function that passes last ran on. Dozens run on one in a row, and each pushes the tables
  // out of the processor's caches.
  const IrFunction *recentFunction;
  Tracked *recent;
  uint32_t recentId;
  // The module's last function, as of the last search for appended ones.
  const IrFunction *lastInModule;
  const IrModule *module;
  Trace *trace;
  TrackedList stale;
  ARRAY(Symbol *) released;
  // With `keepsRecounts`, each function that is recounted, until someone empties the list.
  TrackedList recounts;
  bool keepsRecounts;
  int64_t instructions;
  // Called before a function is deleted, unless it is null.
  void (*onDeleted)(void *context, const IrFunction *function);
  void *context;
  Map symbols, byAddress;
  // None is freed before the end, so that a running pass can hold pointers to them.
  TrackedList all;
  unsigned unnamed;
  Histogram histogram;
} SizeCache;

static inline uint32_t idOf(const Tracked *known) {
  return known->symbol ? known->symbol->id : NO_FUNCTION;
}

static inline void invalidate(SizeCache *cache, Tracked *known) {
  if (!known->isStale)
    APPEND(cache->stale, known);
  known->isStale = true;
}

static inline void watchedValueDies(Watch *watch, const void *value) {
  Tracked *known = (Tracked *)watch->context;
  SizeCache *cache = known->cache;
  if (!cache->trace->file.live)
    return;
  if (value == known->function) {
    mapErase(&cache->byAddress, (uintptr_t)value);
    cache->recentFunction = cache->lastInModule = NULL;
    cache->recent = NULL;
    if (cache->onDeleted)
      cache->onDeleted(cache->context, known->function);
    known->function = NULL;
  }
  invalidate(cache, known);
}

// Null if it is unknown.
static inline Tracked *findTracked(const SizeCache *cache, const IrFunction *function) {
  return (Tracked *)mapFind(&cache->byAddress, (uintptr_t)function);
}

// A function that was unknown is stale.
static inline Tracked *track(SizeCache *cache, const IrFunction *function) {
  Tracked *known = findTracked(cache, function);
  if (known)
    return known;
  // A deletion is reported from inside LLVM's code, where no allocation may fail.
  RESERVE(cache->stale, cache->stale.size + cache->all.size + 1);
  known = NEW(Tracked);
  known->function = function;
  known->index = cache->all.size;
  known->cache = cache;
  known->self.onDeleted = known->entryBlock.onDeleted = watchedValueDies;
  known->self.context = known->entryBlock.context = known;
  APPEND(cache->all, known);
  mapSet(&cache->byAddress, (uintptr_t)function, known);
  watchValue(&known->self, function);
  invalidate(cache, known);
  return known;
}

// Tracks a function that a pass is about to run on.
static inline Tracked *visit(SizeCache *cache, const IrFunction *function) {
  if (cache->recentFunction != function) {
    cache->recentFunction = function;
    cache->recent = track(cache, function);
    cache->recentId = idOf(cache->recent);
  }
  return cache->recent;
}

static inline void invalidateFunction(void *cache, const IrFunction *function) {
  invalidate((SizeCache *)cache, track((SizeCache *)cache, function));
}

static inline void invalidateAll(SizeCache *cache) {
  for (const IrFunction *next = firstFunction(cache->module); next; next = nextFunction(next))
    invalidateFunction(cache, next);
}

static inline void findNewFunctions(SizeCache *cache) {
  for (const IrFunction *next = firstFunction(cache->module); next; next = nextFunction(next))
    track(cache, next);
}

// Function passes put what they add at the end, so this costs nothing for old functions.
static inline void findAppendedFunctions(SizeCache *cache) {
  const IrFunction *last = lastFunction(cache->module), *first = NULL;
  if (last == cache->lastInModule)
    return;
  cache->lastInModule = last;
  for (; last && !findTracked(cache, last); last = previousFunction(last))
    first = last;
  for (; first; first = nextFunction(first))
    track(cache, first);
}

static inline void setSizes(SizeCache *cache, Symbol *symbol, const Sizes *sizes) {
  Sizes *own = &symbol->sizes;
  cache->instructions += (int64_t)sizes->instructions - own->instructions;
  own->blocks = sizes->blocks;
  own->instructions = sizes->instructions;
  RESERVE(own->opcodes, sizes->opcodes.size);
  own->opcodes.size = sizes->opcodes.size;
  if (own->opcodes.size > 0)
    memcpy(own->opcodes.items, sizes->opcodes.items, own->opcodes.size * sizeof(OpcodeCount));
}

static inline Text nameOf(SizeCache *cache, Tracked *known) {
  const Text name = functionName(known->function);
  if (name.size == 0 && !known->standInName[0])
    snprintf(known->standInName, sizeof known->standInName, "(unnamed %u)", cache->unnamed++);
  return name.size > 0 ? name : textOf(known->standInName);
}

static inline Symbol *symbolNamed(SizeCache *cache, Text name) {
  bool isNew = false;
  Symbol *symbol = (Symbol *)mapIntern(&cache->symbols, name, sizeof(Symbol), &isNew);
  if (isNew)
    symbol->id = traceFunction(cache->trace, withoutEscape(name));
  return symbol;
}

static inline void release(SizeCache *cache, Tracked *known) {
  if (known->symbol) {
    known->symbol->owner = NULL;
    APPEND(cache->released, known->symbol);
  }
  known->symbol = NULL;
}

static inline Symbol *bindName(SizeCache *cache, Tracked *known) {
  const Text name = nameOf(cache, known);
  if (known->symbol && isSameText(known->symbol->name, name))
    return known->symbol;
  release(cache, known);
  Symbol *symbol = symbolNamed(cache, name);
  if (symbol->owner) {
    symbol->owner->symbol = NULL;
    invalidate(cache, symbol->owner);
  }
  symbol->owner = known;
  return known->symbol = symbol;
}

static inline uint32_t recount(SizeCache *cache, Tracked *known) {
  known->isStale = false;
  const IrFunction *function = known->function;
  const void *entry =
      function && moduleOf(function) == cache->module ? entryBlockOf(function) : NULL;
  if (known->entryBlock.value != entry)
    watchValue(&known->entryBlock, entry);
  if (!entry) {
    release(cache, known);
    return 0;
  }
  Symbol *symbol = bindName(cache, known);
  const Sizes *sizes = countFunction(function, &known->trail, &cache->histogram, cache->trace);
  if (!isSameSizes(sizes, &symbol->sizes)) {
    setSizes(cache, symbol, sizes);
    traceSnapshot(cache->trace, symbol->id, sizes);
  }
  return sizes->instructions;
}

static const Sizes AbsentSizes = {0, 0, {NULL, 0, 0}};

// Recounts what is stale and writes what differs. Returns the instructions walked.
static inline uint64_t commit(SizeCache *cache) {
  if (cache->stale.size == 0)
    return 0;
  uint64_t walked = 0;
  prefetchTrail(&cache->stale.items[0]->trail);
  // Taking a name from another function makes that one stale, so the list can grow.
  for (size_t index = 0; index < cache->stale.size; ++index) {
    if (index + 1 < cache->stale.size) {
      const Tracked *next = cache->stale.items[index + 1];
      prefetchValue(next->function, 64);
      prefetchValue(next->symbol, 64);
      prefetchTrail(&next->trail);
    }
    walked += recount(cache, cache->stale.items[index]);
    if (cache->keepsRecounts)
      APPEND(cache->recounts, cache->stale.items[index]);
  }
  cache->stale.size = 0;
  // Only now is it known that no new function has taken these names.
  for (size_t index = 0; index < cache->released.size; ++index) {
    Symbol *symbol = cache->released.items[index];
    if (!symbol->owner && symbol->sizes.blocks > 0) {
      setSizes(cache, symbol, &AbsentSizes);
      symbol->stackBytes = 0;
      traceDeleted(cache->trace, symbol->id);
    }
  }
  cache->released.size = 0;
  if (cache->recent)
    cache->recentId = idOf(cache->recent);
  return walked;
}

// Reports each function whose cached size or name is wrong, and makes it stale.
static inline void verifyCache(SizeCache *cache) {
  for (const IrFunction *next = firstFunction(cache->module); next; next = nextFunction(next)) {
    Tracked *known = track(cache, next);
    const Sizes *actual = countFunction(next, &known->trail, &cache->histogram, cache->trace);
    const bool hasItsName = known->symbol && isSameText(known->symbol->name, nameOf(cache, known));
    const Sizes *cached = hasItsName ? &known->symbol->sizes : &AbsentSizes;
    if (isSameSizes(cached, actual))
      continue;
    traceMismatch(cache->trace, symbolNamed(cache, nameOf(cache, known))->id, cached, actual);
    invalidate(cache, known);
  }
}

// The module may be gone.
static inline void freeCache(SizeCache *cache) {
  for (size_t index = 0; index < cache->all.size; ++index) {
    Tracked *known = cache->all.items[index];
    watchValue(&known->self, NULL);
    watchValue(&known->entryBlock, NULL);
    free((void *)known->trail.items);
    free(known);
  }
  for (size_t index = 0; index < cache->symbols.capacity; ++index)
    if (cache->symbols.slots[index].value)
      free(((Symbol *)cache->symbols.slots[index].value)->sizes.opcodes.items);
  mapFree(&cache->symbols);
  free(cache->byAddress.slots);
  free((void *)cache->all.items);
  free((void *)cache->stale.items);
  free((void *)cache->released.items);
  free((void *)cache->recounts.items);
}
