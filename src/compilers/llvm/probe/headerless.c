// The probe that is compiled with passdelta. It puts its callbacks into LLVM's lists by hand, as
// the inline functions of LLVM's headers would.
#include "attachment.h"
#include "headerless_ir.h"

#define EXPORT __attribute__((visibility("default")))

// The measurements that need headers.
// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static Captures *capturesCreate(SizeCache *cache, PipelineShape shape) { return NULL; }
static void capturesPassStarts(Captures *captures, const Frame *frame) {}
static uint64_t capturesPassStops(Captures *captures, const Frame *frame) { return 0; }
static void capturesUpdate(Captures *captures, const Frame *frame, bool verifies) {}
static void capturesPause(Captures *captures) {}
static void capturesFinish(Captures *captures) {}
#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters)

static Vector *listAt(void *row, size_t index, size_t room) {
  return (Vector *)((char *)row + index * (sizeof(Vector) + room));
}

// Whether `count` vectors, each with room for `inlineCount` items, start here.
static bool isRow(void *row, size_t count, size_t inlineCount, size_t itemSize) {
  for (size_t index = 0; index < count; ++index) {
    const Vector *list = listAt(row, index, inlineCount * itemSize);
    const bool isSmall = list->items == list + 1 && list->capacity == inlineCount;
    const bool hasGrown = list->size > inlineCount && list->capacity < 1024;
    if (list->size > list->capacity || !(isSmall || hasGrown))
      return false;
  }
  return true;
}

// The callables in these lists do not mind being moved as bytes.
static void append(Vector *list, const void *item, size_t size) {
  if (list->size == list->capacity) {
    const uint32_t capacity = 2 * list->capacity + 1;
    void *items = checked(malloc(capacity * size));
    list->capacity = capacity;
    if (list->size > 0)
      memcpy(items, list->items, list->size * size);
    if (list->items != list + 1)
      free(list->items);
    list->items = items;
  }
  memcpy((char *)list->items + list->size++ * size, item, size);
}

static void onBeforePass(Attachment **attachment, Text name, const AnyStorage *const *ir) {
  passStarts(*attachment, name, unitOf(ir));
}

static void onAfterPass(Attachment **attachment, Text name, const AnyStorage *const *ir,
                        const void *preserved) {
  (void)name;
  passEnds(*attachment, isInScc(*attachment) ? (*ir)->value : NULL,
           !preservesAll(preserved, &allAnalysesKey));
}

static void onInvalidated(Attachment **attachment) { passEnds(*attachment, NULL, true); }

static bool onOptionalPass(Attachment **attachment, Text name, const AnyStorage *const *ir) {
  return shouldRun(*attachment, name, unitOf(ir));
}

// The second word of a callable says whether it owns the attachment.
static void moveCallable(void *to, void *from) {
  memcpy(to, from, 2 * sizeof(void *));
  ((void **)from)[1] = NULL;
}

static void destroyCallable(void *callable) {
  if (((void **)callable)[1])
    freeAttachment(*(Attachment **)callable);
}

static void destroyOrMove(UniqueFunction *to, UniqueFunction *from) {
  to ? moveCallable(to, from) : destroyCallable(from);
}

#define CALLBACK(function) {(void (*)(void))(function), moveCallable, destroyCallable}
static const CallbackTable Tables[] = {
    [ShouldRunList] = CALLBACK(onOptionalPass),
    [BeforePassList] = CALLBACK(onBeforePass),
    [AfterPassList] = CALLBACK(onAfterPass),
    [InvalidatedList] = CALLBACK(onInvalidated),
};

static void addCallback(void *callbacks, size_t list, Attachment *attachment) {
  const size_t size = uniqueFunctionSize(majorVersion);
  const uintptr_t table = (uintptr_t)&Tables[list] | IsInlineBit | HasDestructorBit;
  const UniqueFunction callback = {{attachment, list == BeforePassList ? attachment : NULL},
                                   size < sizeof callback ? table : (uintptr_t)Tables[list].call,
                                   destroyOrMove};
  append(listAt(callbacks, list, InlineCallbacks * size), &callback, size);
}

// What the std::function at an extension point holds.
typedef struct Extension {
  Attachment *attachment;
  void *builder;
} Extension;

static bool manageExtension(StdFunction *to, const StdFunction *from, int operation) {
  if (operation == CloneOperation)
    memcpy((void *)to->storage, (const void *)from->storage, sizeof to->storage);
  return false;
}

static void extend(const Extension *extension, ExtensionPoint point, void *passes,
                   const int *phase) {
  const bool isPreLink = majorVersion >= 20 && point != AtPipelineStart &&
                         point != AtFullLtoStart &&
                         (*phase == ThinPreLinkPhase || *phase == FullPreLinkPhase);
  if (reachExtensionPoint(extension->attachment, point, isPreLink))
    parseModulePasses(extension->builder, passes, textOf(MARKER_PASS));
}

#define EXTENSION(point)                                                                           \
  static void extend##point(const Extension *extension, void *passes, const void *level,           \
                            const int *phase) {                                                    \
    (void)level;                                                                                   \
    extend(extension, point, passes, phase);                                                       \
  }
EXTENSION(AtPipelineStart)
EXTENSION(AtEarlySimplification)
EXTENSION(AtOptimizerEarly)
EXTENSION(AtOptimizerLast)
EXTENSION(AtFullLtoStart)

// Nothing says when a tool that has no callbacks of its own is done with ours.
static void finishAtExit(int status, void *context) {
  (void)status;
  Observer *observer = ((Attachment *)context)->observer;
  if (observer && observer->stack.size == 0)
    WITH_MEMORY(traceClose(&observer->trace, observer->probeTime), reportFailure(ENOMEM));
}

// In a trial the first lists have not grown, so each points into itself, as nothing else does.
static size_t findRow(void *builder) {
  for (size_t offset = 0; offset <= MaxBuilderStart; offset += sizeof(void *)) {
    size_t small = 0;
    for (; small < SmallLists; ++small) {
      const Vector *list =
          listAt((char *)builder + offset, small, InlineFunctions * sizeof(StdFunction));
      if (list->items != list + 1)
        break;
    }
    FILE *out = small == SmallLists ? createIn(setting("PASSDELTA_TRIAL"), "row") : NULL;
    if (out) {
      fprintf(out, "%zu", offset);
      fclose(out);
      return offset;
    }
  }
  return 0;
}

// Does nothing if the builder is not as expected, which the trial then finds. `created` gets the
// attachment before any callback does.
OUT_OF_LINE void attach(void *builder, Attachment *volatile *created) {
  const size_t offset = *setting("PASSDELTA_TRIAL")
                            ? findRow(builder)
                            : strtoul(setting("PASSDELTA_BUILDER_ROW"), NULL, 10);
  void **row = (void **)((char *)builder + offset);
  if (offset == 0 || !isRow((void *)row, BuilderLists, InlineFunctions, sizeof(StdFunction)))
    return;
  void **callbacks = row - wordsFromCallbacksToRow(majorVersion);
  const size_t size = uniqueFunctionSize(majorVersion);
  const bool hasCallbacks = *callbacks != NULL;
  // A compiler's builder without callbacks is for some job on the side.
  if (!*tracePrefix() || (hasCallbacks ? !isRow(*callbacks, CallbackLists, InlineCallbacks, size)
                                       : !*setting("PASSDELTA_OWN_CALLBACKS")))
    return;
  // Zeroed, each list and table in them is empty.
  if (!hasCallbacks)
    *callbacks =
        checked(calloc(4 * (size_t)CallbackLists, sizeof(Vector) + InlineCallbacks * size));
  Attachment *attachment = *created = newAttachment(*callbacks);
  if (!attachment)
    return;
  if (!hasCallbacks)
    on_exit(finishAtExit, attachment);
  if (watchesOptionalPasses(attachment))
    addCallback(*callbacks, ShouldRunList, attachment);
  addCallback(*callbacks, BeforePassList, attachment);
  addCallback(*callbacks, AfterPassList, attachment);
  addCallback(*callbacks, InvalidatedList, attachment);

  void (*const extenders[])(const Extension *, void *, const void *, const int *) = {
      extendAtPipelineStart, extendAtEarlySimplification, extendAtOptimizerEarly,
      extendAtOptimizerLast, extendAtFullLtoStart};
  for (int point = 0; point < ExtensionPointCount; ++point) {
    const StdFunction function = {
        {attachment, builder}, manageExtension, (void (*)(void))extenders[point]};
    const int list = extensionList(majorVersion, point);
    if (list >= 0)
      append(listAt((void *)row, (size_t)list, InlineFunctions * sizeof function), &function,
             sizeof function);
  }
}

EXPORT void passdelta_attach(void *builder) {
  Attachment *volatile created = NULL;
  WITH_MEMORY(attach(builder, &created), created ? runOutOfMemory(created) : reportFailure(ENOMEM));
}

// A plugin's description has another field from LLVM 22 on, and is returned in the caller's memory.
#define PLUGIN_INFO(name, apiVersion, words)                                                       \
  struct name {                                                                                    \
    uint32_t version;                                                                              \
    const void *fields[words];                                                                     \
  };                                                                                               \
  static struct name name(void) {                                                                  \
    return (struct name){apiVersion, {"passdelta", "1", (const void *)passdelta_attach}};          \
  }
PLUGIN_INFO(olderPluginInfo, 1, 3)
PLUGIN_INFO(newerPluginInfo, 2, 4)

__attribute__((used)) static void (*choosePluginInfo(void))(void) {
  return majorVersion >= 22 ? (void (*)(void))newerPluginInfo : (void (*)(void))olderPluginInfo;
}
EXPORT void llvmGetPassPluginInfo(void) __attribute__((ifunc("choosePluginInfo")));
