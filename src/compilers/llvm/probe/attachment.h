// What a back end calls from the callbacks of one pass builder.
#pragma once

#include "cut.h"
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
  bool hasRunOutOfMemory;
} Attachment;

// The observer is in the middle of a change, so it is left as it is, and never used again.
static inline void runOutOfMemory(Attachment *attachment) {
  if (attachment->observer)
    fileFail(&attachment->observer->trace.file, ENOMEM);
  else
    reportFailure(ENOMEM);
  attachment->observer = NULL;
  attachment->hasRunOutOfMemory = true;
}

// Null if there is no memory for it.
static inline Attachment *newAttachment(void *callbacks) {
  Attachment *attachment = (Attachment *)calloc(1, sizeof(Attachment));
  if (!attachment) {
    reportFailure(ENOMEM);
    return NULL;
  }
  setUpExcerpt(&attachment->excerpt, callbacks);
  attachment->trialFolder = setting("PASSDELTA_TRIAL");
  return attachment;
}

OUT_OF_LINE void endObserver(Attachment *attachment) {
  if (attachment->observer)
    WITH_MEMORY(stopObserver(attachment->observer), runOutOfMemory(attachment));
  attachment->observer = NULL;
}

// When the compiler drops its callbacks, after the pipeline. One that has loaded this as a plugin
// still has its module, and generates code where the interposer does not see it start.
static inline void freeAttachment(Attachment *attachment) {
  const IrModule *module = attachment->observer ? attachment->observer->cache.module : NULL;
  endObserver(attachment);
  void *sample = *setting("PASSDELTA_PROBE") ? NULL : dlsym(RTLD_DEFAULT, "passdelta_sample");
  if (module && sample)
    ((void (*)(const void *))sample)(module);
  free(attachment->markers.items);
  free(attachment);
}

OUT_OF_LINE void addMarker(Attachment *attachment, Stage stage) {
  WITH_MEMORY(APPEND(attachment->markers, stage), runOutOfMemory(attachment));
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
  addMarker(attachment, point == AtEarlySimplification ? ModuleSimplification
                        : point == AtOptimizerEarly    ? ModuleOptimization
                                                       : LatePasses);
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

OUT_OF_LINE void observeStart(Attachment *attachment, Text name, Unit unit) {
  Observer *observer = attachment->observer;
  if (!observer || observer->stack.size == 0) {
    const IrModule *module = unit.kind == FunctionUnit ? moduleOf((const IrFunction *)unit.ir)
                             : unit.kind == ModuleUnit ? (const IrModule *)unit.ir
                                                       : NULL;
    if (module && !(observer && observer->cache.module == module)) {
      endObserver(attachment);
      if (attachment->hasRunOutOfMemory)
        return;
      if (*skipList())
        cutBodies(module);
      observer = attachment->observer = NEW(Observer);
      startObserver(observer, module, attachment->shape, &attachment->excerpt);
    }
  }
  if (observer)
    beforePass(observer, name, unit);
}

static inline void passStarts(Attachment *attachment, Text name, Unit unit) {
  if (!attachment->hasRunOutOfMemory)
    WITH_MEMORY(observeStart(attachment, name, unit), runOutOfMemory(attachment));
}

// Whether the pass that is ending runs on a call-graph cycle, which may have grown.
static inline bool isInScc(const Attachment *attachment) {
  const Frame *frame = attachment->observer ? innermost(attachment->observer) : NULL;
  return frame && frame->kind == SccUnit;
}

OUT_OF_LINE void observeEnd(Attachment *attachment, const void *scc, bool reportsChange) {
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

static inline void passEnds(Attachment *attachment, const void *scc, bool reportsChange) {
  WITH_MEMORY(observeEnd(attachment, scc, reportsChange), runOutOfMemory(attachment));
}
