// The clock and the memory gauge.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <unistd.h>

namespace passdelta {

// Monotonic, and shared with passdelta, which subtracts it from its own.
inline uint64_t nanosecondsNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1000000000U + static_cast<uint64_t>(now.tv_nsec);
}

// Reads resident memory, which takes as long as ten quick passes. Memory grows in slow passes, so
// those are sampled more often.
class MemoryGauge {
public:
  MemoryGauge() = default;
  MemoryGauge(const MemoryGauge &) = delete;
  MemoryGauge &operator=(const MemoryGauge &) = delete;
  ~MemoryGauge() {
    if (statm >= 0)
      close(statm);
  }

  bool works() const { return statm >= 0; }

  // Bytes, or 0 if no sample is due.
  uint64_t sample(uint64_t now, uint64_t passDuration) {
    if (passDuration < SlowPass && now - sampledAt < Interval)
      return 0;
    sampledAt = now;
    char text[64] = {};
    if (pread(statm, text, sizeof text - 1, 0) <= 0)
      return 0;
    char *resident = nullptr;
    std::strtoull(text, &resident, 10);
    return std::strtoull(resident, nullptr, 10) * static_cast<uint64_t>(getpagesize());
  }

private:
  static constexpr uint64_t SlowPass = 2000000;
  static constexpr uint64_t Interval = 25000000;
  int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  uint64_t sampledAt = 0;
};

} // namespace passdelta
