// The functions that open or create a file.
#undef _FORTIFY_SOURCE
#include "copies.h"
#include "native/hook.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

static int openFile(int folder, const char *path, int flags, int mode) {
  Place place;
  const char *chosen = pathToOpen(folder, path, flags, &place);
  return chosen ? (int)syscall(SYS_openat, folder, chosen, flags | O_LARGEFILE, mode) : -1;
}

// Fills in the six X of a pattern until `create` finds the name free, and returns what that did.
static int createUnique(char *pattern, int suffix, int (*create)(const char *, int), int flags) {
  static const char Letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  enum { Count = 6, Attempts = 1000 };
  const long start = (long)strlen(pattern) - suffix - Count;
  if (suffix < 0 || start < 0 || strncmp(pattern + start, "XXXXXX", Count) != 0) {
    errno = EINVAL;
    return -1;
  }
  for (int attempt = 0; attempt < Attempts; ++attempt) {
    unsigned char random[Count];
    if (getrandom(random, Count, 0) != Count)
      return -1;
    for (int index = 0; index < Count; ++index)
      pattern[start + index] = Letters[random[index] % (sizeof Letters - 1)];
    const int result = create(pattern, flags);
    if (result >= 0 || errno != EEXIST)
      return result;
  }
  return -1;
}

static int createFile(const char *path, int flags) {
  return openFile(AT_FDCWD, path, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
}

static int createFolder(const char *path, int mode) { return mkdir(path, (mode_t)mode); }

// These stand in for a function without calling the next one.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE(result, name, parameters)                                                          \
  result own_##name parameters __asm__(#name) __attribute__((visibility("default")));              \
  result own_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// Each of these also has a form for large files, whose name ends in 64.
#define OPENS(ending)                                                                              \
  REPLACE(int, open##ending, (const char *path, int flags, ...)) {                                 \
    TAKE_MODE(flags);                                                                              \
    return openFile(AT_FDCWD, path, flags, mode);                                                  \
  }                                                                                                \
  REPLACE(int, openat##ending, (int folder, const char *path, int flags, ...)) {                   \
    TAKE_MODE(flags);                                                                              \
    return openFile(folder, path, flags, mode);                                                    \
  }                                                                                                \
  REPLACE(int, __open##ending##_2, (const char *path, int flags)) {                                \
    return openFile(AT_FDCWD, path, flags, 0);                                                     \
  }                                                                                                \
  REPLACE(int, __openat##ending##_2, (int folder, const char *path, int flags)) {                  \
    return openFile(folder, path, flags, 0);                                                       \
  }                                                                                                \
  REPLACE(int, creat##ending, (const char *path, int mode)) {                                      \
    return openFile(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);                           \
  }                                                                                                \
  REPLACE(int, mkstemp##ending, (char *pattern)) {                                                 \
    return createUnique(pattern, 0, createFile, 0);                                                \
  }                                                                                                \
  REPLACE(int, mkstemps##ending, (char *pattern, int suffix)) {                                    \
    return createUnique(pattern, suffix, createFile, 0);                                           \
  }                                                                                                \
  REPLACE(int, mkostemp##ending, (char *pattern, int flags)) {                                     \
    return createUnique(pattern, 0, createFile, flags);                                            \
  }                                                                                                \
  REPLACE(int, mkostemps##ending, (char *pattern, int suffix, int flags)) {                        \
    return createUnique(pattern, suffix, createFile, flags);                                       \
  }                                                                                                \
  HOOK(FILE *, fopen##ending, (const char *path, const char *mode)) {                              \
    Place place;                                                                                   \
    const char *chosen = pathToOpen(AT_FDCWD, path, flagsOfMode(mode), &place);                    \
    return chosen ? next_fopen##ending()(chosen, mode) : NULL;                                     \
  }                                                                                                \
  HOOK(FILE *, freopen##ending, (const char *path, const char *mode, FILE *stream)) {              \
    Place place;                                                                                   \
    const char *chosen = path ? pathToOpen(AT_FDCWD, path, flagsOfMode(mode), &place) : NULL;      \
    return chosen || !path ? next_freopen##ending()(chosen, mode, stream) : NULL;                  \
  }
OPENS()
OPENS(64)

REPLACE(char *, mkdtemp, (char *pattern)) {
  return createUnique(pattern, 0, createFolder, 0700) < 0 ? NULL : pattern;
}

HOOK(int, posix_spawn_file_actions_addopen,
     (posix_spawn_file_actions_t * actions, int file, const char *path, int flags, mode_t mode)) {
  Place place;
  const char *chosen = pathToOpen(AT_FDCWD, path, flags, &place);
  return chosen ? next_posix_spawn_file_actions_addopen()(actions, file, chosen, flags, mode)
                : errno;
}

__attribute__((noinline)) static const char *libraryPath(const char *path) {
  static __thread char copy[PATH_MAX];
  Place place;
  if (!path || !strchr(path, '/') || !findPlace(AT_FDCWD, path, true, &place) || !place.hasCopy)
    return path;
  stpcpy(copy, place.copy);
  return copy;
}

// This must compile to a jump, since the loader searches the run path of whoever called it.
HOOK(void *, dlopen, (const char *path, int flags)) {
  return next_dlopen()(libraryPath(path), flags);
}
