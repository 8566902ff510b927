// One line of a trace: a tag, and then numbers or text. C and C++.
#pragma once

#include "trace_file.h"

enum { LongestField = 22 };

typedef struct Line {
  TraceFile *file;
  char *end;
  // Past this a field may not fit.
  const char *full;
} Line;

static inline Line lineStart(TraceFile *file, char tag) {
  char *start = fileRoom(file);
  *start = tag;
  const Line line = {file, start + 1, start + RoomSize - LongestField - 1};
  return line;
}

static inline void lineMakeRoom(Line *line) {
  if (line->end > line->full) {
    fileCommit(line->file, line->end);
    line->end = fileRoom(line->file);
    line->full = line->end + RoomSize - LongestField - 1;
  }
}

static inline void lineDigits(Line *line, uint64_t number) {
  for (uint64_t rest = number; ++line->end, rest >= 10;)
    rest /= 10;
  char *digit = line->end;
  do
    *--digit = (char)('0' + number % 10);
  while (number /= 10);
}

static inline void lineNumber(Line *line, uint64_t number) {
  lineMakeRoom(line);
  *line->end++ = ' ';
  lineDigits(line, number);
}

static inline void lineSigned(Line *line, int64_t number) {
  lineMakeRoom(line);
  *line->end++ = ' ';
  if (number < 0)
    *line->end++ = '-';
  lineDigits(line, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static inline void lineText(Line *line, Text text) {
  lineMakeRoom(line);
  *line->end++ = ' ';
  for (size_t index = 0; index < text.size; ++index) {
    const char byte = text.data[index];
    lineMakeRoom(line);
    if (byte == '\\' || byte == '\n' || byte == '\r')
      *line->end++ = '\\';
    // NOLINTNEXTLINE(readability-redundant-casting): in C it is an int.
    *line->end++ = (char)(byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte);
  }
}

static inline void lineEnd(Line *line) {
  *line->end++ = '\n';
  fileCommit(line->file, line->end);
}
