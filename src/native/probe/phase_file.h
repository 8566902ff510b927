// The file in which all threads of one compile say where their time went. C and C++.
// src/record/samples.rs has its lines.
#pragma once

#include "meters.h"
#include "trace_file.h"

#include <sys/syscall.h>

// Negative if there is none to write. Passing a limit on its size would kill the compiler.
static inline int openBesideTraces(const char *ending) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.%s", tracePrefix(), ending);
  return *tracePrefix() && fileSizeLimit() == (uint64_t)RLIM_INFINITY
             ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)
             : -1;
}

static inline char *addNumber(char *end, uint64_t number) {
  *end++ = '\t';
  for (uint64_t rest = number; ++end, rest >= 10;)
    rest /= 10;
  char *digit = end;
  do
    *--digit = (char)('0' + number % 10);
  while (number /= 10);
  return end;
}

// In one write, and safe in a signal handler. Long texts are cut.
static inline void writePhaseLine(int file, char tag, const uint64_t *numbers, size_t numberCount,
                                  const Text *texts, size_t textCount) {
  char line[4096], *end = line;
  *end++ = tag;
  end = addNumber(end, (uint64_t)syscall(SYS_gettid));
  for (size_t index = 0; index < numberCount; ++index)
    end = addNumber(end, numbers[index]);
  for (const Text *text = texts; text < texts + textCount; ++text) {
    *end++ = '\t';
    for (size_t index = 0; index < text->size && end < line + sizeof line - 4; ++index, ++end) {
      *end = text->data[index];
      if (*end == '\t' || *end == '\n')
        *end = ' ';
    }
  }
  *end++ = '\n';
  (void)!write(file, line, (size_t)(end - line));
}

// `o` for the optimizer, and `e` for code generation.
static inline void writePhaseEnd(int file, char tag, uint64_t cpu) {
  const uint64_t numbers[] = {cpu, threadCpuTime(), nanosecondsNow()};
  writePhaseLine(file, tag, numbers, 3, NULL, 0);
}

static inline void reportPhase(char tag, uint64_t cpu) {
  const int file = openBesideTraces("phases");
  if (file >= 0) {
    writePhaseEnd(file, tag, cpu);
    close(file);
  }
}

// One clang command may compile several sources in turn, and this tells their times apart.
static inline void reportArrival(Text module) {
  const int file = openBesideTraces("phases");
  if (file >= 0) {
    writePhaseLine(file, 'a', NULL, 0, &module, 1);
    close(file);
  }
}
