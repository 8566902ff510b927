// A running pass, and the IR that it runs on. That is noted before the pass, which it may not
// outlive.
#pragma once

#include "pass_traits.h"
#include "size_cache.h"

enum { IdsInOneCounter = 8 };

typedef struct KnownPass {
  Text name;
  uint32_t id;
  PassTraits traits;
} KnownPass;

typedef struct Frame {
  const KnownPass *pass;
  UnitKind kind;
  Run run;
  // It runs inside a pass that may have made changes which are not counted yet.
  bool isNested;
  bool ranOthers;
  uint64_t ownTime;
  // Stays allocated for the next pass at this depth.
  TrackedList functions;
} Frame;

static inline void addScc(Frame *frame, const void *scc, SizeCache *cache) {
  const IrFunction *function = NULL;
  for (size_t index = 0; (function = functionInScc(scc, index)); ++index)
    APPEND(frame->functions, visit(cache, function));
}

// A loop is in the function of the pass around it.
static inline void noteUnit(Frame *frame, Unit unit, const Frame *outer, SizeCache *cache) {
  frame->kind = unit.kind;
  frame->functions.size = 0;
  if (unit.kind == FunctionUnit)
    APPEND(frame->functions, visit(cache, (const IrFunction *)unit.ir));
  else if (unit.kind == LoopUnit && outer && outer->functions.size > 0)
    APPEND(frame->functions, outer->functions.items[0]);
  else if (unit.kind == SccUnit)
    addScc(frame, unit.ir, cache);
}

// A cycle of functions goes by its first.
static inline uint32_t functionOf(const Frame *frame, const SizeCache *cache) {
  const Tracked *first = frame->functions.size > 0 ? frame->functions.items[0] : NULL;
  return !first ? NO_FUNCTION : first == cache->recent ? cache->recentId : idOf(first);
}

// At a run's start, so that one that never ends has it too. It is no change that would cut a run.
static inline void traceCycle(const Frame *frame, Trace *trace) {
  const bool hadEvents = trace->hasPendingEvents;
  ARRAY(int64_t) ids = {NULL, 0, 0};
  for (size_t index = 0; index < frame->functions.size; ++index)
    if (idOf(frame->functions.items[index]) != NO_FUNCTION)
      APPEND(ids, idOf(frame->functions.items[index]));
  const uint32_t name = textId(trace, textOf("cycle"));
  for (size_t done = 0; done < ids.size; done += IdsInOneCounter)
    traceCounter(trace, name, NO_FUNCTION, NULL, 0, ids.items + done,
                 ids.size - done < IdsInOneCounter ? ids.size - done : (size_t)IdsInOneCounter);
  free(ids.items);
  trace->hasPendingEvents = hadEvents;
}

// Makes stale all that a pass of this reach may have changed.
static inline void invalidateUnit(const Frame *frame, Reach reach, SizeCache *cache) {
  if (frame->kind == ModuleUnit || (frame->kind == SccUnit && reach == ReachesAnything)) {
    invalidateAll(cache);
    return;
  }
  findAppendedFunctions(cache);
  for (size_t index = 0; index < frame->functions.size; ++index) {
    Tracked *known = frame->functions.items[index];
    invalidate(cache, known);
    if (reach == ReachesCallers && known->function)
      forEachCaller(known->function, invalidateFunction, cache);
  }
  if (reach == ReachesNewFunctions)
    findNewFunctions(cache);
}
