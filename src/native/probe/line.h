// A line of a trace that has a tag and numbers. It ends when it goes out of scope.
#pragma once

#include "trace_file.h"

#include <charconv>
#include <cstring>

namespace passdelta {

class Line {
public:
  Line(TraceFile &file, char tag) : file(file) { *end++ = tag; }
  Line(const Line &) = delete;
  Line &operator=(const Line &) = delete;
  ~Line() {
    *end++ = '\n';
    file.commit(start, end);
  }

  Line &operator<<(uint64_t number) {
    startField();
    if (number < 100000000 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
      addShort(number);
    else
      end = std::to_chars(end, end + LongestField, number).ptr;
    return *this;
  }

  void addSigned(int64_t number) {
    startField();
    end = std::to_chars(end, end + LongestField, number).ptr;
  }

private:
  static constexpr size_t LongestField = 20;

  void startField() {
    if (end > start + (TraceFile::RoomSize - LongestField - 2)) {
      file.commit(start, end);
      start = end = file.room();
    }
    *end++ = ' ';
  }

  // `to_chars` branches on a number's length, and mispredicts. This divides all parts of one word
  // at once: into two halves of four digits, four pairs, and then a digit in each byte.
  void addShort(uint64_t number) {
    const uint64_t halves = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = halves * 10486 >> 20 & 0x0000007f0000007f;
    const uint64_t pairs = hundreds | (halves - 100 * hundreds) << 16;
    const uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;
    const uint64_t digits = tens | (pairs - 10 * tens) << 8;
    const int leadingZeros = __builtin_ctzll(digits | uint64_t{1} << 56) / 8;
    const uint64_t text = (digits | 0x3030303030303030) >> 8 * leadingZeros;
    std::memcpy(end, &text, sizeof text);
    end += 8 - leadingZeros;
  }

  TraceFile &file;
  char *start = file.room();
  char *end = start;
};

} // namespace passdelta
