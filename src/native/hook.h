// Lets a preloaded library stand in for a function of the C library, and call the next one.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Starts the definition of `name`. The symbol is given by hand, because the C library's headers
// rename some of these functions. The next one is looked up before `main` starts: `dlsym` is not
// safe after `vfork`. Another library's constructor may call it even earlier.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define HOOK(result, name, parameters)                                                             \
  result own_##name parameters __asm__(#name) __attribute__((visibility("default")));              \
  static __typeof__(own_##name) *next_##name(void) {                                               \
    static __typeof__(own_##name) *next;                                                           \
    if (!next)                                                                                     \
      next = (__typeof__(next))dlsym(RTLD_NEXT, #name);                                            \
    return next;                                                                                   \
  }                                                                                                \
  __attribute__((constructor)) static void find_##name(void) {                                     \
    if (!next_##name())                                                                            \
      dlerror();                                                                                   \
  }                                                                                                \
  result own_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// Declares `mode`, the last argument of `open`, which is there only if a file may be created.
#define TAKE_MODE(flags)                                                                           \
  va_list rest;                                                                                    \
  va_start(rest, flags);                                                                           \
  const bool hasMode = ((flags) & O_CREAT) || ((flags) & O_TMPFILE) == O_TMPFILE;                  \
  const int mode = hasMode ? va_arg(rest, int) : 0;                                                \
  va_end(rest)

// The flags of `open` that a mode of `fopen` stands for.
static inline int flagsOfMode(const char *mode) {
  const int writing = strchr(mode, '+') ? O_RDWR : O_WRONLY;
  const int exclusive = strchr(mode, 'x') ? O_EXCL : 0;
  if (*mode == 'r')
    return writing == O_RDWR ? O_RDWR : O_RDONLY;
  return writing | O_CREAT | exclusive | (*mode == 'w' ? O_TRUNC : O_APPEND);
}

// These go straight to the kernel, so that no hook sees them.
static inline int openDirectly(int folder, const char *path, int flags, int mode) {
  return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC, mode);
}

static inline void closeDirectly(int file) { syscall(SYS_close, file); }

static inline long readLinkDirectly(const char *link, char target[PATH_MAX]) {
  const long length = syscall(SYS_readlinkat, AT_FDCWD, link, target, PATH_MAX - 1);
  if (length >= 0)
    target[length] = '\0';
  return length;
}

// Writes the real path of an open file, and returns its length or -1. `snprintf` would not be safe
// after `vfork`.
static inline long pathOfFile(int file, char path[PATH_MAX]) {
  static const char Folder[] = "/proc/self/fd/";
  char link[sizeof Folder + 12], *start = link + sizeof link - 1;
  *start = '\0';
  do {
    *--start = (char)('0' + (file % 10));
    file /= 10;
  } while (file > 0);
  start -= sizeof Folder - 1;
  memcpy(start, Folder, sizeof Folder - 1);
  return readLinkDirectly(start, path);
}
