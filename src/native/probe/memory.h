// What a probe does when it cannot get memory: it leaves its own code, and the compiler goes on.
// C and C++.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>

// Where the compiler last entered the probe on this thread.
static __thread jmp_buf *probeEntry;

// Outside `WITH_MEMORY` there is no way back to the compiler.
static inline void *checked(void *memory) {
  if (!memory && probeEntry)
    _longjmp(*probeEntry, 1);
  if (!memory)
    abort();
  return memory;
}

#define NEW(Type) ((Type *)checked(calloc(1, sizeof(Type))))

// Runs `work`, and leaves it for `otherwise` if an allocation fails. No destructor runs and nothing
// is freed then, so the caller must not use what `work` was changing again. The function that has
// this should do nothing else, since the compiler cannot keep its variables in registers.
#define WITH_MEMORY(work, otherwise)                                                               \
  do {                                                                                             \
    jmp_buf entry, *const outerEntry = probeEntry;                                                 \
    probeEntry = &entry;                                                                           \
    if (_setjmp(entry) == 0) {                                                                     \
      work;                                                                                        \
    } else {                                                                                       \
      otherwise;                                                                                   \
    }                                                                                              \
    probeEntry = outerEntry;                                                                       \
  } while (0)

// For the work inside `WITH_MEMORY`, which would be slower if it were inlined there.
#define OUT_OF_LINE __attribute__((noinline, unused)) static
