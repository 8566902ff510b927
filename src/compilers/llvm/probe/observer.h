// Follows one pipeline run, and gives each change to the innermost pass that was running.
#pragma once

#include "churn.h"
#include "excerpt.h"
#include "fingerprint.h"
#include "frame.h"
#include "native/probe/phase_file.h"
#include "stack.h"

// The measurements that only the back end with headers has. They write only when the observer ends
// a run, so pass numbers do not depend on them. `capturesCreate` returns null if none is asked for.
typedef struct Captures Captures;
static Captures *capturesCreate(SizeCache *cache, PipelineShape shape);
static void capturesPassStarts(Captures *captures, const Frame *frame);
// Returns the nanoseconds that they took during the pass.
static uint64_t capturesPassStops(Captures *captures, const Frame *frame);
// Comes after the cache has counted what the run changed. The frame is null if no pass did that.
static void capturesUpdate(Captures *captures, const Frame *frame, bool verifies);
// No pass is running. Nothing tells which such moment is the last, and after it the IR may be gone.
static void capturesPause(Captures *captures);
static void capturesFinish(Captures *captures);

// Recounting a function after each loop pass is quadratic in its loops. Past this many
// instructions in one run over them, the rest of that run is measured as one.
enum { LoopBudget = 8000000 };

// What every pass touches comes first: each pointer followed costs a cache miss.
typedef struct Observer {
  ARRAY(Frame) stack;
  // How many frames have been set up.
  size_t deepest;
  bool verifies, mergesLoopPasses, hasMergedLoopPasses, countsChurn, countsStack;
  Stage stage;
  uint32_t stageIds[StageCount];
  uint64_t resumedAt, probeTime, walkedInLoops;
  Captures *captures;
  Excerpt *excerpt;
  // By the address of the name, which is a static string.
  Map passes;
  AddressRange llvm;
  Trace trace;
  SizeCache cache;
  Churn churn;
  Stacks stacks;
} Observer;

static inline Frame *innermost(const Observer *observer) {
  return observer->stack.size > 0 ? &observer->stack.items[observer->stack.size - 1] : NULL;
}

static inline const KnownPass *know(Observer *observer, Text name) {
  const uint64_t key = (uintptr_t)name.data ^ (uint64_t)name.size << 48;
  KnownPass *known = (KnownPass *)mapFind(&observer->passes, key);
  if (!known) {
    known = NEW(KnownPass);
    known->name = name;
    known->id = passId(&observer->trace, name);
    known->traits = traitsOf(name, observer->llvm);
    mapSet(&observer->passes, key, known);
  }
  return known;
}

static inline uint64_t suspend(Observer *observer) {
  const uint64_t now = nanosecondsNow();
  if (observer->stack.size > 0)
    innermost(observer)->ownTime += now - observer->resumedAt;
  return now;
}

static inline void resume(Observer *observer, uint64_t entered) {
  const Frame *frame = innermost(observer);
  observer->resumedAt = nanosecondsNow();
  observer->probeTime += observer->resumedAt - entered;
  traceRunning(&observer->trace, frame ? &frame->run : NULL,
               frame ? observer->resumedAt - frame->ownTime : 0);
}

static inline void finishRun(Observer *observer, const Frame *frame, const Run *run,
                             uint64_t duration, uint64_t now) {
  // Merged loop passes leave their changes uncounted until the last of them.
  if (observer->cache.keepsRecounts && !observer->hasMergedLoopPasses) {
    if (observer->captures)
      capturesUpdate(observer->captures, frame, frame && observer->verifies && !frame->isNested);
    if (observer->countsChurn)
      updateChurn(&observer->churn, &observer->cache);
    if (observer->countsStack)
      updateStacks(&observer->stacks, &observer->cache);
    observer->cache.recounts.size = 0;
  }
  if (observer->excerpt->isWanted)
    saveExcerpt(observer->excerpt, observer->trace.endedPasses, observer->cache.module,
                frame ? frame->pass->name : textOf(""));
  tracePassEnd(&observer->trace, run, duration, now);
}

static inline void endRun(Observer *observer, Frame *frame, uint64_t now) {
  finishRun(observer, frame, &frame->run, frame->ownTime, now);
  frame->ownTime = 0;
}

static inline void endUntimed(Observer *observer, const char *name, uint32_t stage,
                              uint32_t function, uint64_t now) {
  const Run run = {passId(&observer->trace, textOf(name)), stage, function};
  finishRun(observer, NULL, &run, NOT_TIMED, now);
}

// `observer` is zeroed.
static inline void startObserver(Observer *observer, const IrModule *module, PipelineShape shape,
                                 Excerpt *excerpt) {
  const uint64_t entered = nanosecondsNow();
  Trace *trace = &observer->trace;
  observer->verifies = isSwitchedOn("verify");
  observer->mergesLoopPasses = !observer->verifies && !isSwitchedOn("no-merge");
  observer->countsChurn = isSwitchedOn("churn");
  observer->countsStack = isSwitchedOn("stack");
  observer->excerpt = excerpt;
  observer->llvm = imageAround(addressInLlvm());
  observer->cache.module = module;
  observer->cache.trace = trace;
  traceOpen(trace, false);
  traceFact(trace, "name", moduleName(shape, module));
  reportArrival(moduleName(shape, module));
  traceFact(trace, "unit", textOf("LLVM IR instructions"));
  if (*ltoFact(shape))
    traceFact(trace, "lto", textOf(ltoFact(shape)));
  if (observer->verifies)
    traceFact(trace, "capture", textOf("verify"));
  observer->captures = capturesCreate(&observer->cache, shape);
  if (observer->countsChurn)
    traceFact(trace, "capture", textOf("churn"));
  if (observer->countsStack)
    traceFact(trace, "capture", textOf("stack"));
  observer->cache.keepsRecounts =
      observer->captures || observer->countsChurn || observer->countsStack;
  for (int stage = 0; stage < StageCount; ++stage)
    observer->stageIds[stage] = stageId(trace, shape, (Stage)stage);
  observer->stage = firstStage(shape);
  chooseExcerpt(excerpt, moduleName(shape, module), shape);
  invalidateAll(&observer->cache);
  commit(&observer->cache);
  // What a link gets has been through the optimizer once.
  if (!shape.isFullLto && !isThinLto(shape))
    traceArrivals(&observer->cache);
  endUntimed(observer, "(input)", observer->stageIds[InputStage], NO_FUNCTION, entered);
  if (observer->captures)
    capturesPause(observer->captures);
  resume(observer, entered);
}

// Reads no IR: the module may be gone.
static inline void stopObserver(Observer *observer) {
  if (observer->captures)
    capturesFinish(observer->captures);
  reportPhase('o', threadCpuTime() - observer->trace.cpuAtStart);
  traceClose(&observer->trace, observer->probeTime);
  freeChurn(&observer->churn);
  freeStacks(&observer->stacks);
  freeCache(&observer->cache);
  mapFree(&observer->passes);
  for (size_t index = 0; index < observer->deepest; ++index)
    free((void *)observer->stack.items[index].functions.items);
  free(observer->stack.items);
  free(observer);
}

// Gives the outer pass what it has changed so far in the IR that the inner one will run on.
static inline void cutOuterPass(Observer *observer, Frame *outer, const Frame *inner,
                                uint64_t now) {
  if (observer->hasMergedLoopPasses)
    return;
  outer->ranOthers = true;
  if (!outer->pass->traits.isContainer)
    invalidateUnit(inner, ReachesNothing, &observer->cache);
  commit(&observer->cache);
  if (observer->trace.hasPendingEvents)
    endRun(observer, outer, now);
}

static inline void beforePass(Observer *observer, Text name, Unit unit) {
  if (!observer->trace.file.live)
    return;
  const uint64_t entered = suspend(observer);
  if (observer->stack.size == observer->deepest) {
    RESERVE(observer->stack, observer->deepest + 1);
    memset(&observer->stack.items[observer->deepest++], 0, sizeof(Frame));
  }
  Frame *outer = innermost(observer), *frame = &observer->stack.items[observer->stack.size++];
  frame->pass = know(observer, name);
  frame->isNested = outer && (outer->isNested || !outer->pass->traits.isContainer);
  frame->ranOthers = false;
  frame->ownTime = 0;
  noteUnit(frame, unit, outer, &observer->cache);
  if (outer)
    cutOuterPass(observer, outer, frame, entered);
  frame->run.function = functionOf(frame, &observer->cache);
  if (frame->functions.size > 1 && !frame->pass->traits.isContainer)
    traceCycle(frame, &observer->trace);
  if (frame->pass->traits.isInlinerPipeline && observer->stage == ModuleSimplification)
    observer->stage = InlinerPipeline;
  frame->run.pass = frame->pass->id;
  frame->run.stage = observer->stageIds[observer->stage];
  if (frame->pass->traits.isLoopAdaptor)
    observer->walkedInLoops = 0;
  if (observer->captures)
    capturesPassStarts(observer->captures, frame);
  resume(observer, entered);
}

static inline uint64_t commitAndVerify(Observer *observer, const Frame *frame) {
  const uint64_t walked = commit(&observer->cache);
  if (observer->verifies && !frame->isNested) {
    verifyCache(&observer->cache);
    commit(&observer->cache);
  }
  return walked;
}

// Splitting one of Swift's coroutines rewrites the functions that prepare to call it.
static inline Reach reachOf(const PassTraits *traits, const IrModule *module) {
  const bool preparesCoroutines =
      traits->reach == ReachesNewFunctions && (functionNamed(module, "llvm.coro.prepare.retcon") ||
                                               functionNamed(module, "llvm.coro.prepare.async"));
  return preparesCoroutines ? ReachesAnything : traits->reach;
}

static inline void endPass(Observer *observer, Frame *frame, const void *scc, bool reportsChange,
                           uint64_t now) {
  const PassTraits *traits = &frame->pass->traits;
  SizeCache *cache = &observer->cache;
  const bool isLoopPass = frame->kind == LoopUnit;
  if (isLoopPass && (reportsChange || traits->misreports) && observer->mergesLoopPasses &&
      observer->walkedInLoops > LoopBudget)
    observer->hasMergedLoopPasses = true;
  if (!observer->hasMergedLoopPasses) {
    // Captures look at more than sizes.
    const bool matters = reportsChange && (cache->keepsRecounts || !traits->keepsSizes);
    if (matters || traits->misreports || frame->ranOthers) {
      if (scc)
        addScc(frame, scc, cache);
      const bool reachesOut = matters || frame->ranOthers;
      invalidateUnit(frame, reachesOut ? reachOf(traits, cache->module) : ReachesNothing, cache);
    }
    const uint64_t walked = commitAndVerify(observer, frame);
    observer->walkedInLoops += isLoopPass ? walked : 0;
  }
  endRun(observer, frame, now);
}

// A container is a pass run only if it changed something itself.
static inline void endContainer(Observer *observer, Frame *frame, bool reportsChange,
                                uint64_t now) {
  const PassTraits *traits = &frame->pass->traits;
  if (observer->hasMergedLoopPasses) {
    if (!traits->isLoopAdaptor)
      return;
    observer->hasMergedLoopPasses = false;
    invalidateUnit(frame, ReachesNothing, &observer->cache);
    commit(&observer->cache);
    endUntimed(observer, "(merged loop passes)", frame->run.stage, frame->run.function, now);
    return;
  }
  // A tool may have set up callbacks only for its outer passes.
  if (frame->kind == ModuleUnit && reportsChange && !frame->ranOthers)
    invalidateAll(&observer->cache);
  else if (frame->kind == ModuleUnit)
    findNewFunctions(&observer->cache);
  commitAndVerify(observer, frame);
  if (observer->trace.hasPendingEvents)
    endRun(observer, frame, now);
  // LLVM 14 has no extension point at the start of the optimizer.
  if (traits->isInlinerPipeline && observer->stage == InlinerPipeline)
    observer->stage = llvmMajor() >= 15 ? ModuleSimplification : ModuleOptimization;
}

// `scc` is the pass's unit if that is one and still there. `marked` is the stage that begins if the
// pass is a marker, and else null.
static inline void afterPass(Observer *observer, const void *scc, bool reportsChange,
                             const Stage *marked) {
  Frame *frame = innermost(observer);
  if (!frame)
    return;
  const uint64_t entered = suspend(observer);
  if (observer->captures) {
    const uint64_t inRemarks = capturesPassStops(observer->captures, frame);
    frame->ownTime -= inRemarks < frame->ownTime ? inRemarks : frame->ownTime;
    observer->probeTime += inRemarks;
  }
  if (marked)
    observer->stage = *marked;
  else if (observer->trace.file.live && frame->pass->traits.isContainer)
    endContainer(observer, frame, reportsChange, entered);
  else if (observer->trace.file.live)
    endPass(observer, frame, scc, reportsChange, entered);
  if (--observer->stack.size == 0 && observer->captures && observer->trace.file.live)
    capturesPause(observer->captures);
  resume(observer, entered);
}
