// Preloaded into cargo alone. It lists the fingerprints that cargo reads and writes, which tells
// the units of a build and which of them were fresh, whatever flags and aliases chose them.
//
// In a build that is repeated only to be recorded, it also stops cargo before that runs a program
// or a test. Normally the end of cargo's lock shows that moment. In case a new cargo locks in some
// other way, every start of a program is checked as well.
#undef _FORTIFY_SOURCE
#include "native/hook.h"
#include "native/interposer/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static int list = -1, lock = -1;
// The one folder that a repeated build may use. Otherwise it is empty.
static char standIn[PATH_MAX];
// It is shared with cargo's forks, since those start the programs.
static volatile bool *hasBegunToBuild;

__attribute__((constructor)) static void start(void) {
  const char *name = getenv("PASSDELTA_UNITS"), *folder = getenv("PASSDELTA_STAND_IN");
  const char *preloaded = getenv("LD_PRELOAD"), *others = preloaded ? strchr(preloaded, ':') : NULL;
  if (!name || !others)
    return;
  list = openDirectly(AT_FDCWD, name, O_WRONLY | O_APPEND | O_CREAT, 0600);
  snprintf(standIn, sizeof standIn, "%s", folder ? folder : "");
  if (*standIn) {
    hasBegunToBuild = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (hasBegunToBuild == MAP_FAILED)
      _exit(1);
  }
  setenv("LD_PRELOAD", others + 1, 1);
  unsetenv("PASSDELTA_UNITS");
}

HOOK(int, open64, (const char *path, int flags, ...)) {
  TAKE_MODE(flags);
  const bool isLock = *standIn && strstr(path, "/.cargo-") && strstr(path, "lock");
  if (isLock && !startsWith(path, standIn))
    _exit(1);
  const int file = next_open64()(path, flags, mode);
  lock = isLock && lock < 0 ? file : lock;
  if (file >= 0 && list >= 0 && (strstr(path, "fingerprint/") || strstr(path, "/.cargo-"))) {
    char line[PATH_MAX + 2];
    const int length = snprintf(line, sizeof line, "%c%s", flags & O_ACCMODE ? 'w' : 'r', path);
    (void)!write(list, line, length < (int)sizeof line ? (size_t)length + 1 : 0);
  }
  return file;
}

// cargo gives up its lock when all is compiled, and before it runs any program or test.
HOOK(int, close, (int file)) {
  if (file >= 0 && file == lock)
    _exit(0);
  return next_close()(file);
}

// Compiles and build scripts may always start. Anything else may only before the first of those,
// and with no file of the stand-in. A repeated build has something to build, so no test gets past.
static bool mayStart(char *const argv[], char *const environment[]) {
  if (!*standIn)
    return true;
  bool namesCrate = false, emits = false, usesStandIn = false;
  for (; *argv && strcmp(*argv, "--") != 0; ++argv) {
    namesCrate |= strcmp(*argv, "--crate-name") == 0;
    emits |= startsWith(*argv, "--emit=dep-info");
    usesStandIn |= strstr(*argv, standIn) != NULL;
  }
  // Both variables are documented: the first for rustc, and the second for build scripts.
  const bool builds = (namesCrate && emits && lookUp(environment, "CARGO_CRATE_NAME=")) ||
                      lookUp(environment, "CARGO_CFG_TARGET_OS=");
  if (builds)
    *hasBegunToBuild = true;
  errno = ECANCELED;
  return builds || (!*hasBegunToBuild && !usesStandIn);
}

#define EXEC(name)                                                                                 \
  HOOK(int, name, (const char *file, char *const argv[])) {                                        \
    return mayStart(argv, environ) ? next_##name()(file, argv) : -1;                               \
  }                                                                                                \
  HOOK(int, name##e, (const char *file, char *const argv[], char *const environment[])) {          \
    return mayStart(argv, environment) ? next_##name##e()(file, argv, environment) : -1;           \
  }
EXEC(execv)
EXEC(execvp)

#define SPAWN(name)                                                                                \
  HOOK(int, name,                                                                                  \
       (void *child, const char *file, const void *actions, const void *attributes,                \
        char *const argv[], char *const environment[])) {                                          \
    return mayStart(argv, environment)                                                             \
               ? next_##name()(child, file, actions, attributes, argv, environment)                \
               : ECANCELED;                                                                        \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)
SPAWN(pidfd_spawnp)
