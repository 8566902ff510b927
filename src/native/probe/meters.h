// The clocks and the memory gauge. C and C++.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static inline uint64_t readClock(clockid_t clock) {
  struct timespec now = {0, 0};
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

// Monotonic, and shared with passdelta, which subtracts it from its own.
static inline uint64_t nanosecondsNow(void) { return readClock(CLOCK_MONOTONIC); }

// Reading it is a system call, so not for every pass.
static inline uint64_t threadCpuTime(void) { return readClock(CLOCK_THREAD_CPUTIME_ID); }

// Bytes, or 0 if they cannot be read. `statm` is /proc/self/statm.
static inline uint64_t residentMemory(int statm) {
  char text[64] = {0}, *resident = NULL;
  if (pread(statm, text, sizeof text - 1, 0) <= 0)
    return 0;
  strtoull(text, &resident, 10);
  return strtoull(resident, NULL, 10) * (uint64_t)getpagesize();
}
