// A trace on disk that survives the death of the compiler, and never causes it.
//
// Bytes go to a buffer in a shared mapping of NAME.live, and from there to NAME.part. After a
// crash passdelta finds the rest of the trace and the running pass in NAME.live. A clean end
// renames NAME.part to NAME.done, and leaves NAME.live to passdelta: freeing its blocks can take
// longer than all the counting. src/record/live_file.rs reads this layout.
#pragma once

#include "settings.h"

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <fcntl.h>
#include <string>
#include <string_view>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace passdelta {

struct RunningPass {
  // The pass's id plus one, or 0 for none.
  uint64_t pass;
  uint64_t stage;
  // The function's id plus one, or 0 for none.
  uint64_t function;
  uint64_t since;
};

class TraceFile {
public:
  explicit TraceFile(const Settings &settings) : healthFile(settings.healthFile) {
    static std::atomic<unsigned> opened{0};
    name = settings.tracePrefix + "-" + std::to_string(getpid()) + "-" + std::to_string(opened++);
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
      sizeLimit = limit.rlim_cur;
    if (const int error = create())
      fail(error);
  }

  TraceFile(const TraceFile &) = delete;
  TraceFile &operator=(const TraceFile &) = delete;

  ~TraceFile() {
    if (live)
      munmap(live, sizeof(Live));
    for (const int descriptor : {traceDescriptor, liveDescriptor})
      if (descriptor >= 0)
        close(descriptor);
  }

  bool isRecording() const { return live != nullptr; }

  void setRunning(const RunningPass &running) {
    if (live)
      live->running = running;
  }

  static constexpr size_t RoomSize = 256;

  // Where the next `RoomSize` bytes can be written in place, before `commit` appends them.
  char *room() { return live ? live->buffer + live->length % BufferSize : discarded; }

  void commit(const char *start, const char *end) {
    if (live && end < live->buffer + BufferSize)
      advance(static_cast<size_t>(end - start));
    else if (live)
      append(std::string(start, end));
  }

  void append(std::string_view bytes) {
    while (live && !bytes.empty()) {
      const size_t used = live->length % BufferSize;
      const size_t taken = bytes.copy(live->buffer + used, BufferSize - used);
      advance(taken);
      bytes.remove_prefix(taken);
      if (used + taken == BufferSize)
        flush(BufferSize);
    }
  }

  void finish() {
    if (live)
      flush(live->length % BufferSize);
    if (!live)
      return;
    if (std::rename((name + ".part").c_str(), (name + ".done").c_str()) != 0)
      fail(errno);
  }

private:
  static constexpr size_t BufferSize = 32768;

  struct Live {
    // Bytes appended so far. Byte N is at buffer[N % BufferSize] until it is flushed.
    uint64_t length;
    RunningPass running;
    char buffer[BufferSize + RoomSize];
  };

  void advance(size_t size) {
    std::atomic_signal_fence(std::memory_order_release);
    live->length += size;
  }

  int create() {
    // Passing the file size limit raises a signal that would kill the compiler.
    if (sizeLimit < sizeof(Live))
      return EFBIG;
    const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    // The lock tells passdelta that the compiler lives, so it is taken before NAME.part appears.
    liveDescriptor = open((name + ".live").c_str(), flags, 0600);
    if (liveDescriptor < 0 || flock(liveDescriptor, LOCK_EX) != 0)
      return errno;
    // Without reserved blocks, a store to the mapping on a full disk raises SIGBUS.
    if (const int error = posix_fallocate(liveDescriptor, 0, sizeof(Live)))
      return error;
    traceDescriptor = open((name + ".part").c_str(), flags, 0600);
    if (traceDescriptor < 0)
      return errno;
    void *page = mmap(nullptr, sizeof(Live), PROT_READ | PROT_WRITE, MAP_SHARED, liveDescriptor, 0);
    if (page == MAP_FAILED)
      return errno;
    live = static_cast<Live *>(page);
    return 0;
  }

  void flush(size_t size) {
    if (live->length > sizeLimit)
      return fail(EFBIG);
    for (size_t done = 0; done < size;) {
      const ssize_t written = write(traceDescriptor, live->buffer + done, size - done);
      if (written > 0)
        done += static_cast<size_t>(written);
      else if (written == 0 || errno != EINTR)
        return fail(written == 0 ? ENOSPC : errno);
    }
  }

  // Stops recording. Overwriting bytes that exist needs no room on the disk.
  void fail(int error) {
    if (live) {
      live->running = {};
      munmap(live, sizeof(Live));
      live = nullptr;
    }
    const int health = open(healthFile.c_str(), O_WRONLY | O_CLOEXEC);
    if (health < 0)
      return;
    if (sizeLimit >= sizeof error) {
      [[maybe_unused]] const ssize_t written = write(health, &error, sizeof error);
    }
    close(health);
  }

  std::string healthFile;
  std::string name;
  uint64_t sizeLimit = UINT64_MAX;
  int liveDescriptor = -1;
  int traceDescriptor = -1;
  char discarded[RoomSize];
  Live *live = nullptr;
};

} // namespace passdelta
