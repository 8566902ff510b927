// How GCC enters the probe, so that a failed allocation ends only the recording.
#pragma once

#include "gcc_api.h"

namespace passdelta {

inline bool hasRunOutOfMemory;
inline void reportNoMemory() { reportFailure(ENOMEM); }
inline void (*stopRecording)() = reportNoMemory;

// Outside the probe, a failing `new` does what it would do without this handler.
inline void onFailedNew() {
  if (probeEntry)
    checked(nullptr);
  std::set_new_handler(nullptr);
}

template <typename Work> __attribute__((noinline)) void runOutOfLine(const Work &work) { work(); }

// After a failure the observer is in the middle of a change, and is never used again.
template <typename Work> void observe(const Work &work) {
  if (!hasRunOutOfMemory)
    WITH_MEMORY(runOutOfLine(work), (hasRunOutOfMemory = true, stopRecording()));
}

} // namespace passdelta
