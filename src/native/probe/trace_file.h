// A trace on disk that survives the death of the compiler, and never causes it. C and C++.
//
// Bytes go to a buffer in a shared mapping of NAME.live, and from there to NAME.part. After a
// crash passdelta finds the rest of the trace and the running pass in NAME.live. A clean end
// renames NAME.part to NAME.done, and leaves NAME.live to passdelta: freeing its blocks can take
// longer than all the counting. src/record/live_file.rs reads this layout.
#pragma once

#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BufferSize = 32768, RoomSize = 256 };

typedef struct RunningPass {
  // The pass's id plus one, or 0 for none.
  uint64_t pass;
  uint64_t stage;
  // The function's id plus one, or 0 for none.
  uint64_t function;
  uint64_t since;
} RunningPass;

typedef struct Live {
  // Bytes appended so far. Byte N is at buffer[N % BufferSize] until it is flushed.
  uint64_t length;
  RunningPass running;
  char buffer[BufferSize + RoomSize];
} Live;

typedef struct TraceFile {
  // Null once recording has stopped.
  Live *live;
  int liveDescriptor, traceDescriptor;
  unsigned number;
  uint64_t sizeLimit;
  char discarded[RoomSize];
} TraceFile;

static inline const char *filePath(const TraceFile *file, const char *ending, char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s-%d-%u.%s", tracePrefix(), (int)getpid(), file->number, ending);
  return path;
}

static inline uint64_t fileSizeLimit(void) {
  struct rlimit limit = {0, 0};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

// Tells passdelta why something was not recorded. The file exists, so this needs no room on the
// disk.
static inline void reportFailure(int error) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/health", setting("PASSDELTA_SESSION"));
  const int health = open(path, O_WRONLY | O_CLOEXEC);
  if (health < 0)
    return;
  if (fileSizeLimit() >= sizeof error)
    (void)!write(health, &error, sizeof error);
  close(health);
}

// Stops recording.
static inline void fileFail(TraceFile *file, int error) {
  if (file->live) {
    file->live->running.pass = 0;
    munmap(file->live, sizeof(Live));
    file->live = NULL;
  }
  reportFailure(error);
}

static inline int fileCreate(TraceFile *file) {
  // Passing the file size limit raises a signal that would kill the compiler.
  if (file->sizeLimit < sizeof(Live))
    return EFBIG;
  char path[PATH_MAX];
  const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
  // The lock tells passdelta that the compiler lives, so it is taken before NAME.part appears.
  file->liveDescriptor = open(filePath(file, "live", path), flags, 0600);
  if (file->liveDescriptor < 0 || flock(file->liveDescriptor, LOCK_EX) != 0)
    return errno;
  // Without reserved blocks, a store to the mapping on a full disk raises SIGBUS.
  const int error = posix_fallocate(file->liveDescriptor, 0, sizeof(Live));
  if (error)
    return error;
  file->traceDescriptor = open(filePath(file, "part", path), flags, 0600);
  if (file->traceDescriptor < 0)
    return errno;
  void *page =
      mmap(NULL, sizeof(Live), PROT_READ | PROT_WRITE, MAP_SHARED, file->liveDescriptor, 0);
  if (page == MAP_FAILED)
    return errno;
  file->live = (Live *)page;
  return 0;
}

static inline void fileOpen(TraceFile *file) {
  static unsigned opened;
  file->number = __atomic_fetch_add(&opened, 1, __ATOMIC_RELAXED);
  file->live = NULL;
  file->liveDescriptor = file->traceDescriptor = -1;
  file->sizeLimit = fileSizeLimit();
  const int error = fileCreate(file);
  if (error)
    fileFail(file, error);
}

static inline void fileFlush(TraceFile *file, size_t size) {
  int error = file->live->length > file->sizeLimit ? EFBIG : 0;
  for (size_t done = 0; done < size && !error;) {
    const ssize_t written = write(file->traceDescriptor, file->live->buffer + done, size - done);
    if (written > 0)
      done += (size_t)written;
    else if (written == 0 || errno != EINTR)
      error = written == 0 ? ENOSPC : errno;
  }
  if (error)
    fileFail(file, error);
}

// Where the next `RoomSize` bytes can be written in place, before `fileCommit` appends them.
static inline char *fileRoom(TraceFile *file) {
  return file->live ? file->live->buffer + file->live->length % BufferSize : file->discarded;
}

static inline void fileAdvance(TraceFile *file, size_t size) {
  __atomic_signal_fence(__ATOMIC_RELEASE);
  file->live->length += size;
}

// Appends from `fileRoom` up to `end`.
static inline void fileCommit(TraceFile *file, const char *end) {
  Live *live = file->live;
  if (!live)
    return;
  const size_t used = live->length % BufferSize, filled = (size_t)(end - live->buffer);
  fileAdvance(file, (filled < BufferSize ? filled : (size_t)BufferSize) - used);
  if (filled < BufferSize)
    return;
  fileFlush(file, BufferSize);
  if (file->live) {
    memcpy(live->buffer, live->buffer + BufferSize, filled - BufferSize);
    fileAdvance(file, filled - BufferSize);
  }
}

static inline void fileClose(TraceFile *file) {
  char part[PATH_MAX], done[PATH_MAX];
  if (file->live)
    fileFlush(file, file->live->length % BufferSize);
  if (file->live && rename(filePath(file, "part", part), filePath(file, "done", done)) != 0)
    fileFail(file, errno);
  if (file->live)
    munmap(file->live, sizeof(Live));
  file->live = NULL;
  if (file->traceDescriptor >= 0)
    close(file->traceDescriptor);
  if (file->liveDescriptor >= 0)
    close(file->liveDescriptor);
}
