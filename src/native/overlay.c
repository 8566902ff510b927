// For a compile that runs again: a file that has a copy under $PASSDELTA_OVERLAY, at its whole real
// path, is read from there. So commands keep their paths, which end up in programs. Writing is
// left alone. Each file that is opened for reading is listed in $PASSDELTA_OVERLAY_LOG.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct Paths {
  char real[2 * PATH_MAX], copy[3 * PATH_MAX];
} Paths;

// The file itself may be gone.
static bool resolve(const char *path, Paths *paths) {
  if (realpath(path, paths->real))
    return true;
  const char *name = basename(path);
  snprintf(paths->copy, sizeof paths->copy, "%.*s.", (int)(name - path), path);
  if (strlen(name) > NAME_MAX || !realpath(paths->copy, paths->real))
    return false;
  stpcpy(stpcpy(paths->real + strlen(paths->real), "/"), name);
  return true;
}

static void listFile(char *path) {
  const char *name = getenv("PASSDELTA_OVERLAY_LOG");
  const long log = name ? syscall(SYS_openat, AT_FDCWD, name, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log >= 0) {
    (void)!write((int)log, path, strlen(path) + 1);
    close((int)log);
  }
}

static const char *choose(int folder, const char *path, bool opens, Paths *paths) {
  const int saved = errno;
  const char *overlay = getenv("PASSDELTA_OVERLAY");
  if (overlay && path && *path && (folder == AT_FDCWD || *path == '/') && resolve(path, paths)) {
    // Only a file that is no folder fails in this way.
    const int length = snprintf(paths->copy, sizeof paths->copy, "%s%s/.", overlay, paths->real);
    if (syscall(SYS_faccessat, AT_FDCWD, paths->copy, F_OK) != 0 && errno == ENOTDIR) {
      paths->copy[length - 2] = '\0';
      path = paths->copy;
    }
    if (opens && syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0)
      listFile(paths->real);
  }
  errno = saved;
  return path;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define INTERPOSE(result, name, parameters, prelude, ...)                                          \
  result own_##name parameters __asm__(#name);                                                     \
  result own_##name parameters {                                                                   \
    static __typeof__(own_##name) *next;                                                           \
    next = next ? next : (__typeof__(next))dlsym(RTLD_NEXT, #name);                                \
    Paths paths;                                                                                   \
    prelude;                                                                                       \
    return next(__VA_ARGS__);                                                                      \
  }

#define CHOOSE_BY_FLAGS(folder)                                                                    \
  va_list rest;                                                                                    \
  va_start(rest, flags);                                                                           \
  const int mode = va_arg(rest, int);                                                              \
  va_end(rest);                                                                                    \
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY)                                       \
  path = choose(folder, path, true, &paths)
#define OPEN(name)                                                                                 \
  INTERPOSE(int, name, (const char *path, int flags, ...), CHOOSE_BY_FLAGS(AT_FDCWD), path, flags, \
            mode)
#define OPEN_AT(name)                                                                              \
  INTERPOSE(int, name, (int at, const char *path, int flags, ...), CHOOSE_BY_FLAGS(at), at, path,  \
            flags, mode)
#define OPEN_STREAM(name)                                                                          \
  INTERPOSE(FILE *, name, (const char *path, const char *mode), ,                                  \
            *mode == 'r' && !strchr(mode, '+') ? choose(AT_FDCWD, path, true, &paths) : path,      \
            mode)
#define STAT(name)                                                                                 \
  INTERPOSE(int, name, (const char *path, void *out), , choose(AT_FDCWD, path, false, &paths), out)
#define OLD_STAT(name)                                                                             \
  INTERPOSE(int, name, (int version, const char *path, void *out), , version,                      \
            choose(AT_FDCWD, path, false, &paths), out)
// NOLINTEND(bugprone-macro-parentheses)

OPEN(open)
OPEN(open64)
OPEN_AT(openat)
OPEN_AT(openat64)
OPEN_STREAM(fopen)
OPEN_STREAM(fopen64)
STAT(stat)
STAT(stat64)
OLD_STAT(__xstat)
OLD_STAT(__xstat64)
INTERPOSE(int, __open_2, (const char *path, int flags), ,
          flags &O_ACCMODE ? path : choose(AT_FDCWD, path, true, &paths), flags)
INTERPOSE(int, access, (const char *path, int mode), , choose(AT_FDCWD, path, false, &paths), mode)
INTERPOSE(int, statx, (int at, const char *path, int flags, unsigned mask, void *out), , at,
          choose(at, path, false, &paths), flags, mask, out)
