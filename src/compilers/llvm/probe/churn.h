// Counts the instructions that passes create and delete, which a size alone nets out.
#pragma once

#include "size_cache.h"

typedef struct Churn {
  // A watch on each instruction, to forget it when it dies: its address gets reused.
  Map seen;
  int64_t created, lastSize;
} Churn;

static inline void forgetInstruction(Watch *watch, const void *instruction) {
  mapErase(&((Churn *)watch->context)->seen, (uintptr_t)instruction);
  free(watch);
}

static inline void noteInstruction(void *context, const void *instruction) {
  Churn *churn = (Churn *)context;
  if (mapFind(&churn->seen, (uintptr_t)instruction))
    return;
  Watch *watch = NEW(Watch);
  watch->onDeleted = forgetInstruction;
  watch->context = churn;
  mapSet(&churn->seen, (uintptr_t)instruction, watch);
  watchValue(watch, instruction);
  ++churn->created;
}

// Looks at the functions that the cache has recounted. Whatever is missing from the old size plus
// the new instructions was deleted.
static inline void updateChurn(Churn *churn, const SizeCache *cache) {
  for (size_t index = 0; index < cache->recounts.size; ++index) {
    const IrFunction *function = cache->recounts.items[index]->function;
    if (function && moduleOf(function) == cache->module)
      forEachInstruction(function, noteInstruction, churn);
  }
  const int64_t growth = cache->instructions - churn->lastSize;
  // An instruction that one pass takes out and another puts back is new again.
  const int64_t added = churn->created > growth ? churn->created : growth;
  churn->lastSize = cache->instructions;
  churn->created = 0;
  if (cache->trace->endedPasses > 0 && added > 0)
    traceFigure(cache->trace, "created_inst", added);
  if (cache->trace->endedPasses > 0 && added > growth)
    traceFigure(cache->trace, "deleted_inst", added - growth);
}

static inline void freeChurn(Churn *churn) {
  for (size_t index = 0; index < churn->seen.capacity; ++index)
    if (churn->seen.slots[index].value)
      watchValue((Watch *)churn->seen.slots[index].value, NULL);
  mapFree(&churn->seen);
}
