// Each event is one append to the log that $PASSDELTA_FILES names. The log is opened each time, so
// that the process never finds a descriptor that it did not open. Nothing here allocates, and
// `errno` is left as the real call set it. src/record/file_log.rs reads the log.
#undef _FORTIFY_SOURCE
#include "environment.h"

#include "native/hook.h"
#include "process.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum Kind {
  Started = 's',
  Input = 'i',
  Output = 'o',
  Read = 'r',
  Written = 'w',
  Named = 'n',
};

struct Event {
  uint64_t time, inode, length;
  int64_t modified;
  uint32_t process;
  uint16_t pathLength, kind;
  char path[PATH_MAX];
};

// Others may append between the check of the log's size and the write.
enum { SpareBytes = 1 << 20 };

static char logPath[PATH_MAX];

// Removing a file takes neither a descriptor nor room on the disk.
static void reportLoss(void) {
  static const char Marker[] = "whole";
  char marker[PATH_MAX + sizeof Marker];
  memcpy(mempcpy(marker, logPath, (size_t)(basename(logPath) - logPath)), Marker, sizeof Marker);
  syscall(SYS_unlinkat, AT_FDCWD, marker, 0);
}

// A write past the limit of `ulimit -f` would kill the process.
static bool hasRoom(int log) {
  struct rlimit limit;
  struct stat status;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
         (fstat(log, &status) == 0 && (rlim_t)status.st_size + SpareBytes < limit.rlim_cur);
}

static void append(struct Event *event, enum Kind kind, long pathLength) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->time = ((uint64_t)now.tv_sec * 1000000000) + (uint64_t)now.tv_nsec;
  event->process = (uint32_t)getpid();
  event->pathLength = (uint16_t)pathLength;
  event->kind = kind;
  const long size = (long)offsetof(struct Event, path) + pathLength;
  const int log = openDirectly(AT_FDCWD, logPath, O_WRONLY | O_APPEND, 0);
  if (log < 0 || !hasRoom(log) || syscall(SYS_write, log, event, size) != size)
    reportLoss();
  if (log >= 0)
    closeDirectly(log);
}

// Only regular files count, and the pipes that a process starts with.
static void logFile(int file, enum Kind kind) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return;
  const bool isStream = kind == Input || kind == Output;
  if (!S_ISREG(status.st_mode) && !(isStream && S_ISFIFO(status.st_mode)))
    return;
  struct Event event;
  event.inode = status.st_ino;
  event.length = (uint64_t)status.st_size;
  event.modified = ((int64_t)status.st_mtim.tv_sec * 1000000000) + status.st_mtim.tv_nsec;
  // A pipe is logged with an empty path.
  const long pathLength = S_ISREG(status.st_mode) ? pathOfFile(file, event.path) : 0;
  if (pathLength < 0)
    return;
  // What is already in a file stays a part of it.
  if (kind == Written && status.st_size > 0)
    append(&event, Read, pathLength);
  append(&event, kind, pathLength);
}

static int opened(int file, int flags) {
  if (file >= 0 && *logPath && !(flags & (O_PATH | O_DIRECTORY))) {
    const int error = errno;
    logFile(file, (flags & O_ACCMODE) == O_RDONLY ? Read : Written);
    errno = error;
  }
  return file;
}

static FILE *openedStream(FILE *stream, const char *mode) {
  if (stream)
    opened(fileno(stream), flagsOfMode(mode));
  return stream;
}

static void logPathAs(int folder, const char *path, int flags, enum Kind kind) {
  const int file = openDirectly(folder, path, O_PATH | flags, 0);
  if (file >= 0) {
    logFile(file, kind);
    closeDirectly(file);
  }
}

static int named(int result, int folder, const char *path) {
  if (result == 0 && *logPath) {
    const int error = errno;
    logPathAs(folder, path, O_NOFOLLOW, Named);
    errno = error;
  }
  return result;
}

__attribute__((constructor)) static void startFileLog(void) {
  const char *path = ownVariable(environ, "PASSDELTA_FILES=");
  if (isShim || !path || !*path || strlen(path) >= sizeof logPath)
    return;
  const int error = errno;
  stpcpy(logPath, path);
  logPathAs(AT_FDCWD, "/proc/self/exe", 0, Started);
  logFile(STDIN_FILENO, Input);
  logFile(STDOUT_FILENO, Output);
  errno = error;
}

#define OPEN(name)                                                                                 \
  HOOK(int, name, (const char *path, int flags, ...)) {                                            \
    TAKE_MODE(flags);                                                                              \
    return opened(next_##name()(path, flags, mode), flags);                                        \
  }                                                                                                \
  HOOK(int, __##name##_2, (const char *path, int flags)) {                                         \
    return opened(next___##name##_2()(path, flags), flags);                                        \
  }
OPEN(open)

#define OPEN_AT(name)                                                                              \
  HOOK(int, name, (int folder, const char *path, int flags, ...)) {                                \
    TAKE_MODE(flags);                                                                              \
    return opened(next_##name()(folder, path, flags, mode), flags);                                \
  }                                                                                                \
  HOOK(int, __##name##_2, (int folder, const char *path, int flags)) {                             \
    return opened(next___##name##_2()(folder, path, flags), flags);                                \
  }
OPEN_AT(openat)

// Each of these also has a form for large files, whose name ends in 64.
#define OTHER_OPENS(ending)                                                                        \
  HOOK(FILE *, fopen##ending, (const char *path, const char *mode)) {                              \
    return openedStream(next_fopen##ending()(path, mode), mode);                                   \
  }                                                                                                \
  HOOK(FILE *, freopen##ending, (const char *path, const char *mode, FILE *stream)) {              \
    return openedStream(next_freopen##ending()(path, mode, stream), mode);                         \
  }                                                                                                \
  HOOK(int, creat##ending, (const char *path, mode_t mode)) {                                      \
    return opened(next_creat##ending()(path, mode), O_WRONLY);                                     \
  }                                                                                                \
  HOOK(int, mkstemp##ending, (char *pattern)) {                                                    \
    return opened(next_mkstemp##ending()(pattern), O_RDWR);                                        \
  }                                                                                                \
  HOOK(int, mkstemps##ending, (char *pattern, int suffix)) {                                       \
    return opened(next_mkstemps##ending()(pattern, suffix), O_RDWR);                               \
  }                                                                                                \
  HOOK(int, mkostemp##ending, (char *pattern, int flags)) {                                        \
    return opened(next_mkostemp##ending()(pattern, flags), O_RDWR);                                \
  }                                                                                                \
  HOOK(int, mkostemps##ending, (char *pattern, int suffix, int flags)) {                           \
    return opened(next_mkostemps##ending()(pattern, suffix, flags), O_RDWR);                       \
  }
OTHER_OPENS()
// musl has one form for all sizes, and its headers make the other names stand for that.
#ifdef __GLIBC__
OPEN(open64)
OPEN_AT(openat64)
OTHER_OPENS(64)
#endif

HOOK(int, rename, (const char *from, const char *to)) {
  return named(next_rename()(from, to), AT_FDCWD, to);
}

HOOK(int, renameat, (int fromFolder, const char *from, int folder, const char *to)) {
  return named(next_renameat()(fromFolder, from, folder, to), folder, to);
}

HOOK(int, renameat2, (int fromFolder, const char *from, int folder, const char *to, int flags)) {
  return named(next_renameat2()(fromFolder, from, folder, to, flags), folder, to);
}

HOOK(int, link, (const char *from, const char *to)) {
  return named(next_link()(from, to), AT_FDCWD, to);
}

HOOK(int, linkat, (int fromFolder, const char *from, int folder, const char *to, int flags)) {
  return named(next_linkat()(fromFolder, from, folder, to, flags), folder, to);
}
