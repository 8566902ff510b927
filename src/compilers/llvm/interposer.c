// Reaches the LLVM of a compiler that links it dynamically, without a flag: to load the probe, or
// to turn on its dumps.
#include "native/interposer/process.h"
#include "next_symbol.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

// For the dump route. rustc hashes its flags into each library, so LLVM gets its options here, and
// a stream of its own, so that rustc's diagnostics need not be picked out of the dumps. The
// variable holds a file descriptor and the options, with spaces between them.
__attribute__((constructor)) static void configureLlvm(void) {
  const char *setting = lookUp(environ, "PASSDELTA_LLVM=");
  if (!setting || !cameThroughShim())
    return;
  void (*parse)(int, const char *const[], const char *) =
      dlsym(RTLD_DEFAULT, "LLVMParseCommandLineOptions");
  void *(*errorStream)(void) = dlsym(RTLD_DEFAULT, "_ZN4llvm4errsEv");
  void (*constructStream)(void *, int file, bool closes, bool isUnbuffered, int kind) =
      dlsym(RTLD_DEFAULT, "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE");
  char *words = strdup(setting);
  unsetenv("PASSDELTA_LLVM");
  if (words && parse && errorStream && constructStream) {
    const int file = (int)strtol(words, NULL, 10);
    fcntl(file, F_SETFD, FD_CLOEXEC);
    constructStream(errorStream(), file, false, true, 0);
    const char *arguments[16];
    int count = 0;
    for (char *rest = words; rest && count < 16;)
      arguments[count++] = strsep(&rest, " ");
    parse(count, arguments, "");
  }
  free(words);
}

// llvm::PassBuilder::registerModuleAnalyses, which compilers call before they build a pipeline.
// Coming in here needs no flag, and flags end up in rustc's metadata and clang's debug info.
#define REGISTER_MODULE_ANALYSES                                                                   \
  "_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE"

typedef void RegisterAnalyses(void *builder, void *analyses);
RegisterAnalyses registerModuleAnalyses __asm__(REGISTER_MODULE_ANALYSES);

// As a probe does when it cannot write.
static void reportFailure(int error) {
  char path[PATH_MAX];
  const char *session = lookUp(environ, "PASSDELTA_SESSION=");
  snprintf(path, sizeof path, "%s/health", session ? session : "");
  const int health = session ? open(path, O_WRONLY | O_CLOEXEC) : -1;
  if (health >= 0) {
    (void)!write(health, &error, sizeof error);
    close(health);
  }
}

void registerModuleAnalyses(void *builder, void *analyses) {
  const char *probePath = lookUp(environ, "PASSDELTA_PROBE=");
  void *probe = probePath && cameThroughShim() ? dlopen(probePath, RTLD_NOW) : NULL;
  if (!probe && probePath && cameThroughShim())
    reportFailure(ELIBACC);
  void (*attach)(void *) = probe ? dlsym(probe, "passdelta_attach") : NULL;
  if (attach)
    attach(builder);
  RegisterAnalyses *next = nextSymbol(REGISTER_MODULE_ANALYSES, (void *)registerModuleAnalyses,
                                      attach ? NULL : __builtin_return_address(0));
  next(builder, analyses);
}
