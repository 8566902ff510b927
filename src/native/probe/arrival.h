// Tells whether a function reaches the optimizer the same in two builds, and which functions it may
// take in. C and C++. src/model/causes/arrivals.rs reads this.
#pragma once

#include "trace.h"

enum { CalleesInOneCounter = 8 };

// Zeroed, it is ready for a function.
typedef struct Arrival {
  uint64_t instructions, attributes;
  ARRAY(int64_t) callees;
  // Numbers each local value in the order in which it is first mentioned.
  Map locals;
} Arrival;

static inline void mixNumber(uint64_t *hash, uint64_t number) {
  *hash = (*hash ^ number) * 0x9e3779b97f4a7c15 + 1;
  *hash ^= *hash >> 29;
}

static inline void mixLocal(Arrival *arrival, const void *value) {
  uintptr_t number = (uintptr_t)mapFind(&arrival->locals, (uintptr_t)value);
  if (number == 0) {
    number = arrival->locals.size + 1;
    mapSet(&arrival->locals, (uintptr_t)value, (void *)number); // NOLINT(*-no-int-to-ptr)
  }
  mixNumber(&arrival->instructions, number);
}

// The hash at the end of a Rust symbol changes with its crate's version.
static inline void mixName(Arrival *arrival, Text name) {
  const size_t hashSize = sizeof "17h0123456789abcdefE" - 1;
  if (name.size > hashSize && memcmp(name.data + name.size - hashSize, "17h", 3) == 0)
    name.size -= hashSize;
  mixNumber(&arrival->instructions, hashOf(name));
}

static inline void mixCallee(Arrival *arrival, Text symbol) {
  mixName(arrival, symbol);
  APPEND(arrival->callees, (int64_t)(hashOf(symbol) & INT32_MAX));
}

static inline int compareCallees(const void *a, const void *b) {
  return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

// It is no change that would cut a pass run. Afterwards `arrival` is zeroed again.
static inline void traceArrival(Trace *trace, uint32_t function, Arrival *arrival) {
  const bool hadEvents = trace->hasPendingEvents;
  const int64_t hashes[] = {(int64_t)(arrival->instructions >> 24),
                            (int64_t)(arrival->attributes >> 52)};
  traceCounter(trace, textId(trace, textOf("arrival")), function, NULL, 0, hashes, 2);
  int64_t *callees = arrival->callees.items;
  size_t count = 0;
  if (callees)
    qsort(callees, arrival->callees.size, sizeof *callees, compareCallees);
  for (size_t index = 0; callees && index < arrival->callees.size; ++index)
    if (count == 0 || callees[count - 1] != callees[index])
      callees[count++] = callees[index];
  for (size_t done = 0; done < count; done += CalleesInOneCounter)
    traceCounter(trace, textId(trace, textOf("callees")), function, NULL, 0, callees + done,
                 count - done < CalleesInOneCounter ? count - done : (size_t)CalleesInOneCounter);
  trace->hasPendingEvents = hadEvents;
  free(callees);
  free(arrival->locals.slots);
  memset(arrival, 0, sizeof *arrival);
}
