// Writes one module's events in the format that pass_manager/engine/trace/mod.rs describes.
// passdelta adds what it knows about the command. C and C++.
#pragma once

#include "line.h"
#include "meters.h"

#define NO_FUNCTION UINT32_MAX
#define NOT_TIMED UINT64_MAX

enum {
  // Reading memory takes as long as ten quick passes. It grows in slow ones.
  SlowPass = 2000000,
  MemoryInterval = 25000000,
  // A thread that was off its processor shows that in a stretch at least this long.
  LongStretch = 300000,
};

typedef struct OpcodeCount {
  uint32_t opcode, count;
} OpcodeCount;

typedef struct Sizes {
  uint32_t blocks, instructions;
  // In an order that is the same from count to count, and without zeros.
  ARRAY(OpcodeCount) opcodes;
} Sizes;

typedef struct Run {
  uint32_t pass, stage, function;
} Run;

typedef struct Trace {
  // Whether a snapshot, deletion or counter is waiting for its pass.
  bool hasPendingEvents;
  uint32_t stage, function, functions;
  // The number that the next pass will have.
  uint64_t endedPasses;
  uint64_t memoryReadAt, lastEnd;
  // The two clocks, at the start and when they were last compared.
  uint64_t startedAt, cpuAtStart, comparedAt, cpuAtComparison;
  TraceFile file;
  int statm;
  Map passes, opcodes, texts;
} Trace;

static inline bool isSameSizes(const Sizes *a, const Sizes *b) {
  return a->blocks == b->blocks && a->instructions == b->instructions &&
         a->opcodes.size == b->opcodes.size &&
         (a->opcodes.size == 0 ||
          memcmp(a->opcodes.items, b->opcodes.items, a->opcodes.size * sizeof(OpcodeCount)) == 0);
}

static inline void traceText(Trace *trace, char tag, Text text) {
  Line line = lineStart(&trace->file, tag);
  lineText(&line, text);
  lineEnd(&line);
}

static inline void traceNumber(Trace *trace, char tag, uint64_t number) {
  Line line = lineStart(&trace->file, tag);
  lineNumber(&line, number);
  lineEnd(&line);
}

// Facts come before everything else.
static inline void traceFact(Trace *trace, const char *key, Text text) {
  Line line = lineStart(&trace->file, 'h');
  lineText(&line, textOf(key));
  lineText(&line, text);
  lineEnd(&line);
}

// `trace` is zeroed. A producer that only hears of changed sizes has no opcodes or times.
static inline void traceOpen(Trace *trace, bool hasOnlySizes) {
  trace->startedAt = trace->comparedAt = trace->lastEnd = nanosecondsNow();
  trace->cpuAtStart = trace->cpuAtComparison = threadCpuTime();
  trace->stage = UINT32_MAX;
  trace->function = NO_FUNCTION;
  trace->statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  fileOpen(&trace->file);
  fileCommit(&trace->file, stpcpy(fileRoom(&trace->file), "passdelta-trace 1\n"));
  if (!hasOnlySizes) {
    traceFact(trace, "capture", textOf("opcodes"));
    traceFact(trace, "capture", textOf("times"));
  }
  if (trace->statm >= 0)
    traceFact(trace, "capture", textOf("memory"));
}

// Each call defines a new id, so the caller remembers it.
static inline uint32_t traceFunction(Trace *trace, Text symbol) {
  traceText(trace, 'F', symbol);
  return trace->functions++;
}

typedef struct Defined {
  Text text;
  uint32_t id;
} Defined;

static inline uint32_t traceDefine(Trace *trace, Map *table, char tag, Text text) {
  bool isNew = false;
  Defined *entry = (Defined *)mapIntern(table, text, sizeof(Defined), &isNew);
  if (isNew) {
    entry->id = (uint32_t)table->size - 1;
    traceText(trace, tag, text);
  }
  return entry->id;
}

static inline uint32_t passId(Trace *trace, Text name) {
  return traceDefine(trace, &trace->passes, 'P', name);
}
static inline uint32_t opcodeId(Trace *trace, Text name) {
  return traceDefine(trace, &trace->opcodes, 'O', name);
}
static inline uint32_t textId(Trace *trace, Text text) {
  return traceDefine(trace, &trace->texts, 'T', text);
}

static inline void traceSnapshot(Trace *trace, uint32_t function, const Sizes *sizes) {
  Line line = lineStart(&trace->file, 's');
  lineNumber(&line, function);
  lineNumber(&line, sizes->blocks);
  lineNumber(&line, sizes->instructions);
  for (size_t index = 0; index < sizes->opcodes.size; ++index) {
    lineNumber(&line, sizes->opcodes.items[index].opcode);
    lineNumber(&line, sizes->opcodes.items[index].count);
  }
  lineEnd(&line);
  trace->hasPendingEvents = true;
}

static inline void traceDeleted(Trace *trace, uint32_t function) {
  traceNumber(trace, 'd', function);
  trace->hasPendingEvents = true;
}

// The keys are ids of texts.
static inline void traceCounter(Trace *trace, uint32_t name, uint32_t function,
                                const uint32_t *keys, size_t keyCount, const int64_t *values,
                                size_t valueCount) {
  const int64_t most = 999999999999999999;
  Line line = lineStart(&trace->file, 'c');
  lineNumber(&line, name);
  lineNumber(&line, function + 1U);
  lineNumber(&line, keyCount);
  for (size_t index = 0; index < keyCount; ++index)
    lineNumber(&line, keys[index]);
  for (size_t index = 0; index < valueCount; ++index)
    lineSigned(&line, values[index] > most ? most : values[index] < -most ? -most : values[index]);
  lineEnd(&line);
  trace->hasPendingEvents = true;
}

static inline void traceFigure(Trace *trace, const char *name, int64_t value) {
  traceCounter(trace, textId(trace, textOf(name)), NO_FUNCTION, NULL, 0, &value, 1);
}

// `callee` is the symbol of the function that brought most of a growth, or is empty.
static inline void traceStack(Trace *trace, uint32_t function, uint64_t bytes, Text callee) {
  const uint32_t name = textId(trace, textOf("stack"));
  const uint32_t key = callee.size > 0 ? textId(trace, callee) : 0;
  const int64_t value = bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
  traceCounter(trace, name, function, &key, callee.size > 0 ? 1 : 0, &value, 1);
}

// For `--verify`: a full recount differs from the cache.
static inline void traceMismatch(Trace *trace, uint32_t function, const Sizes *cached,
                                 const Sizes *actual) {
  const bool isSameSize = cached->instructions == actual->instructions;
  const bool isBlocks = isSameSize && cached->blocks != actual->blocks;
  const uint32_t name = textId(trace, textOf("verify_mismatch"));
  const uint32_t key = textId(trace, textOf(isBlocks     ? "blocks"
                                            : isSameSize ? "opcodes"
                                                         : "instructions"));
  const int64_t values[] = {isBlocks ? cached->blocks : cached->instructions,
                            isBlocks ? actual->blocks : actual->instructions};
  traceCounter(trace, name, function, &key, 1, values, 2);
}

// Notes what is running, for the case that it never ends. Null for nothing.
static inline void traceRunning(Trace *trace, const Run *run, uint64_t since) {
  RunningPass running = {0, 0, 0, since};
  if (run) {
    running.pass = run->pass + 1U;
    running.stage = run->stage;
    running.function = run->function + 1U;
  }
  if (trace->file.live)
    trace->file.live->running = running;
}

// Says how much of a long run its thread spent off the processor.
static inline void traceWaiting(Trace *trace, uint64_t duration, uint64_t now) {
  const uint64_t cpu = threadCpuTime(), used = cpu - trace->cpuAtComparison;
  const uint64_t passed = now - trace->comparedAt, waited = passed > used ? passed - used : 0;
  if (duration >= LongStretch && waited >= LongStretch / 2)
    traceFigure(trace, "waited", (int64_t)(waited < duration ? waited : duration));
  trace->comparedAt = now;
  trace->cpuAtComparison = cpu;
}

static inline void tracePassEnd(Trace *trace, const Run *run, uint64_t duration, uint64_t now) {
  const uint64_t spent = duration == NOT_TIMED ? 0 : duration;
  if (now > trace->lastEnd + LongStretch)
    traceWaiting(trace, spent, now);
  trace->lastEnd = now;
  if (trace->stage != run->stage)
    traceNumber(trace, 'g', trace->stage = run->stage);
  if (trace->function != run->function)
    traceNumber(trace, 'u', (trace->function = run->function) + 1U);
  if (spent >= SlowPass || now - trace->memoryReadAt >= MemoryInterval) {
    const uint64_t bytes = residentMemory(trace->statm);
    trace->memoryReadAt = now;
    if (bytes > 0)
      traceNumber(trace, 'm', bytes);
  }
  Line line = lineStart(&trace->file, 'p');
  lineNumber(&line, run->pass);
  if (duration != NOT_TIMED)
    lineNumber(&line, duration);
  lineEnd(&line);
  trace->hasPendingEvents = false;
  ++trace->endedPasses;
}

static inline void traceClose(Trace *trace, uint64_t probeNanoseconds) {
  const int64_t span[] = {(int64_t)trace->startedAt, (int64_t)trace->lastEnd};
  traceCounter(trace, textId(trace, textOf("clock")), NO_FUNCTION, NULL, 0, span, 2);
  traceFigure(trace, "probe_time", (int64_t)probeNanoseconds);
  fileCommit(&trace->file, stpcpy(fileRoom(&trace->file), "e\n"));
  fileClose(&trace->file);
  if (trace->statm >= 0)
    close(trace->statm);
  mapFree(&trace->passes);
  mapFree(&trace->opcodes);
  mapFree(&trace->texts);
}
