// Preloaded into cargo alone. It lists the fingerprints that cargo reads and writes, which tells
// the units of a build and which of them were fresh, whatever flags and aliases chose them.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int list = -1, lock = -1;
// For a build that is repeated only to be recorded: the one folder that it may use.
static char standIn[PATH_MAX];

__attribute__((constructor)) static void start(void) {
  const char *name = getenv("PASSDELTA_UNITS"), *folder = getenv("PASSDELTA_STAND_IN");
  const char *preloaded = getenv("LD_PRELOAD"), *others = preloaded ? strchr(preloaded, ':') : NULL;
  if (!name || !others)
    return;
  list = open(name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  snprintf(standIn, sizeof standIn, "%s", folder ? folder : "");
  setenv("LD_PRELOAD", others + 1, 1);
  unsetenv("PASSDELTA_UNITS");
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  const int isLock = *standIn && strstr(path, "/.cargo-") && strstr(path, "lock");
  if (isLock && strncmp(path, standIn, strlen(standIn)) != 0)
    _exit(1);
  const int file = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  lock = isLock && lock < 0 ? file : lock;
  if (file >= 0 && list >= 0 && (strstr(path, "fingerprint/") || strstr(path, "/.cargo-"))) {
    char line[PATH_MAX + 2];
    const int length = snprintf(line, sizeof line, "%c%s", flags & O_ACCMODE ? 'w' : 'r', path);
    (void)!write(list, line, length < (int)sizeof line ? (size_t)length + 1 : 0);
  }
  return file;
}

// cargo gives up its lock when all is compiled, and before it runs any program or test.
int close(int file) {
  if (file >= 0 && file == lock)
    _exit(0);
  return (int)syscall(SYS_close, file);
}
