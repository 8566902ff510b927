// The clock and the memory gauge.
#pragma once

#include <algorithm>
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

// The same time, for four readings a pass. The system's clock touches three pages of memory that
// a pass has evicted, so within each millisecond the processor's own counter stands in for it. Its
// rate is measured afresh each time, so a counter that jumps spoils only a moment.
class QuickClock {
public:
  uint64_t now() {
#ifdef __x86_64__
    const uint64_t ticks = __builtin_ia32_rdtsc() - anchorTicks;
    if (ticks >= TicksTrusted)
      setAnchor();
    const uint64_t time = ticks >= TicksTrusted ? anchor
                          : rate > 0            ? anchor + (ticks * rate >> 24)
                                                : nanosecondsNow();
    return latest = std::max(latest, time);
#else
    return nanosecondsNow();
#endif
  }

private:
#ifdef __x86_64__
  static constexpr uint64_t TicksTrusted = 1 << 21;

  void setAnchor() {
    const uint64_t time = nanosecondsNow(), ticks = __builtin_ia32_rdtsc();
    const double each =
        static_cast<double>(time - anchor) / static_cast<double>(ticks - anchorTicks);
    const bool isPlausible = anchor > 0 && each > 0.1 && each < 2;
    rate = isPlausible ? static_cast<uint64_t>(each * (1 << 24)) : 0;
    anchor = time;
    anchorTicks = ticks;
  }

  uint64_t anchor = 0, anchorTicks = 0, latest = 0;
  // Nanoseconds in 2^24 ticks, or 0 while that is unknown.
  uint64_t rate = 0;
#endif
};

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
