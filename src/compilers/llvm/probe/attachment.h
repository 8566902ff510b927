// What a back end calls from the callbacks of one pass builder.
#pragma once

#include "native/probe/skip.h"
#include "observer.h"

#include <dlfcn.h>

typedef enum ExtensionPoint {
  AtPipelineStart,
  AtEarlySimplification,
  AtOptimizerEarly,
  AtOptimizerLast,
  AtFullLtoStart,
  ExtensionPointCount,
} ExtensionPoint;

typedef struct Attachment {
  Observer *observer;
  PipelineShape shape;
  // The stage that each marker begins, in the order in which they were added and will run.
  ARRAY(Stage) markers;
  size_t nextMarker;
  Excerpt excerpt;
  // For the trial of a new LLVM: the module is printed into this folder after each outer pass.
  const char *trialFolder;
} Attachment;

static inline Attachment *newAttachment(void *callbacks) {
  Attachment *attachment = NEW(Attachment);
  setUpExcerpt(&attachment->excerpt, callbacks);
  attachment->trialFolder = setting("PASSDELTA_TRIAL");
  return attachment;
}

// When the compiler drops its callbacks, after the pipeline. One that has loaded this as a plugin
// still has its module, and generates code where the interposer does not see it start.
static inline void freeAttachment(Attachment *attachment) {
  const IrModule *module = attachment->observer ? attachment->observer->cache.module : NULL;
  if (attachment->observer)
    stopObserver(attachment->observer);
  void *sample = *setting("PASSDELTA_PROBE") ? NULL : dlsym(RTLD_DEFAULT, "passdelta_sample");
  if (module && sample)
    ((void (*)(const void *))sample)(module);
  free(attachment->markers.items);
  free(attachment);
}

// Returns whether to add a marker. Extension points know of LTO from LLVM 20 on.
static inline bool reachExtensionPoint(Attachment *attachment, ExtensionPoint point,
                                       bool isPreLink) {
  PipelineShape *shape = &attachment->shape;
  shape->hasStart |= point == AtPipelineStart;
  shape->hasSimplification |= point == AtEarlySimplification;
  shape->isFullLto |= point == AtFullLtoStart;
  shape->isPreLink |= isPreLink;
  if (point == AtPipelineStart || point == AtFullLtoStart)
    return false;
  APPEND(attachment->markers, (point == AtEarlySimplification ? ModuleSimplification
                               : point == AtOptimizerEarly    ? ModuleOptimization
                                                              : LatePasses));
  return true;
}

static inline bool watchesOptionalPasses(const Attachment *attachment) {
  return *attachment->excerpt.folder || *skipList();
}

static inline bool shouldRun(Attachment *attachment, Text name, Unit unit) {
  countOptionalPass(&attachment->excerpt, name);
  const Frame *outer = attachment->observer ? innermost(attachment->observer) : NULL;
  const IrFunction *function = unit.kind == FunctionUnit ? (const IrFunction *)unit.ir : NULL;
  if (unit.kind == LoopUnit && outer && outer->functions.size > 0)
    function = outer->functions.items[0]->function;
  const IrFunction *member = NULL;
  for (size_t index = 0; unit.kind == SccUnit && (member = functionInScc(unit.ir, index)); ++index)
    if (isSkipped(name, withoutEscape(functionName(member))))
      return false;
  return !isSkipped(name, function ? withoutEscape(functionName(function)) : textOf(""));
}

static inline void passStarts(Attachment *attachment, Text name, Unit unit) {
  Observer *observer = attachment->observer;
  if (!observer || observer->stack.size == 0) {
    const IrModule *module = unit.kind == FunctionUnit ? moduleOf((const IrFunction *)unit.ir)
                             : unit.kind == ModuleUnit ? (const IrModule *)unit.ir
                                                       : NULL;
    if (module && !(observer && observer->cache.module == module)) {
      if (observer)
        stopObserver(observer);
      observer = startObserver(module, attachment->shape, &attachment->excerpt);
      attachment->observer = observer;
    }
  }
  if (observer)
    beforePass(observer, name, unit);
}

// Whether the pass that is ending runs on a call-graph cycle, which may have grown.
static inline bool isInScc(const Attachment *attachment) {
  const Frame *frame = attachment->observer ? innermost(attachment->observer) : NULL;
  return frame && frame->kind == SccUnit;
}

static inline void passEnds(Attachment *attachment, const void *scc, bool reportsChange) {
  Observer *observer = attachment->observer;
  const Frame *frame = observer ? innermost(observer) : NULL;
  if (!frame)
    return;
  const Stage *marked = NULL;
  // A pipeline may run again, on another module.
  if (frame->pass->traits.isMarker && attachment->markers.size > 0)
    marked = &attachment->markers.items[attachment->nextMarker++ % attachment->markers.size];
  afterPass(observer, scc, reportsChange, marked);
  if (observer->stack.size == 0 && *attachment->trialFolder)
    saveModule(attachment->trialFolder, "module.ll", observer->cache.module);
}
