// For `passdelta explain`: saves the IR on both sides of one pass run into a folder.
#pragma once

#include "stages.h"

typedef struct Excerpt {
  // Empty if none is wanted.
  const char *folder;
  uint64_t wantedNumber;
  // LLVM's PassInstrumentationCallbacks.
  void *callbacks;
  bool isWanted;
  Text lastOptional;
} Excerpt;

// LLVM counts them over all pipelines of a process, such as the two of a crate with fat LTO.
static uint64_t optionalPasses;

static inline void setUpExcerpt(Excerpt *excerpt, void *callbacks) {
  excerpt->folder = setting("PASSDELTA_EXCERPT_FOLDER");
  excerpt->wantedNumber = strtoull(setting("PASSDELTA_EXCERPT_PASS"), NULL, 10);
  excerpt->callbacks = callbacks;
}

// Whether -opt-bisect-limit gives a number to an optional pass of this name.
static inline bool isCountedByBisect(Text name) {
  if (isSameText(name, textOf("ModuleInlinerWrapperPass")))
    return llvmMajor() >= 22;
  const char *arguments = (const char *)memchr(name.data, '<', name.size);
  const size_t size = arguments ? (size_t)(arguments - name.data) : name.size;
  const char *const endings[] = {"PassManager", "PassAdaptor", "AnalysisManagerProxy",
                                 "DevirtSCCRepeatedPass"};
  for (size_t index = 0; index < sizeof endings / sizeof *endings; ++index) {
    const size_t length = strlen(endings[index]);
    if (size >= length && memcmp(name.data + size - length, endings[index], length) == 0)
      return false;
  }
  return true;
}

static inline void countOptionalPass(Excerpt *excerpt, Text name) {
  if (isCountedByBisect(name)) {
    __atomic_add_fetch(&optionalPasses, 1, __ATOMIC_RELAXED);
    excerpt->lastOptional = name;
  }
}

static inline void chooseExcerpt(Excerpt *excerpt, Text module, PipelineShape shape) {
  excerpt->isWanted = *excerpt->folder &&
                      isSameText(module, textOf(setting("PASSDELTA_EXCERPT_MODULE"))) &&
                      strcmp(shape.isFullLto    ? "full"
                             : isThinLto(shape) ? "thin"
                                                : "",
                             setting("PASSDELTA_EXCERPT_LTO")) == 0;
}

static inline FILE *createIn(const char *folder, const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return fopen(path, "we");
}

static inline void saveModule(const char *folder, const char *name, const IrModule *module) {
  FILE *out = createIn(folder, name);
  if (out) {
    printIr(module, NULL, out);
    fclose(out);
  }
}

static inline void saveFunction(const Excerpt *excerpt, const char *name, const IrModule *module) {
  const char *symbol = setting("PASSDELTA_EXCERPT_SYMBOL");
  char *escaped = (char *)checked(malloc(strlen(symbol) + 2));
  stpcpy(stpcpy(escaped, "\1"), symbol);
  const IrFunction *function = functionNamed(module, symbol);
  function = function ? function : functionNamed(module, escaped);
  free(escaped);
  FILE *out = createIn(excerpt->folder, name);
  if (out && function && entryBlockOf(function))
    printIr(module, function, out);
  if (out)
    fclose(out);
}

static inline void saveText(const Excerpt *excerpt, const char *name, Text text) {
  FILE *out = createIn(excerpt->folder, name);
  if (out) {
    fprintf(out, "%.*s", (int)text.size, text.size > 0 ? text.data : "");
    fclose(out);
  }
}

// Nothing changes between two runs, so the state after one is the state before the next.
static inline void saveExcerpt(Excerpt *excerpt, uint64_t number, const IrModule *module,
                               Text pass) {
  if (number + 1 == excerpt->wantedNumber) {
    saveModule(excerpt->folder, "module.ll", module);
    saveFunction(excerpt, "before.ll", module);
  } else if (number == excerpt->wantedNumber) {
    saveModule(excerpt->folder, "module-after.ll", module);
    saveFunction(excerpt, "after.ll", module);
    char limit[24];
    snprintf(limit, sizeof limit, "%llu", (unsigned long long)optionalPasses - 1);
    if (pass.size > 0 && isSameText(pass, excerpt->lastOptional))
      saveText(excerpt, "bisect-limit", textOf(limit));
    if (pass.size > 0)
      saveText(excerpt, "pipeline-name", pipelineNameOf(excerpt->callbacks, pass));
  }
}
