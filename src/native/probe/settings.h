// What passdelta tells a probe, through the compiler's environment. C and C++.
#pragma once

#include "containers.h"

static inline const char *setting(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

// The start of each trace's path. Empty when nothing is being recorded.
static inline const char *tracePrefix(void) { return setting("PASSDELTA_TRACE"); }

// `list` has one `separator` between its words.
static inline bool isAmong(Text word, const char *list, char separator) {
  for (const char *end = list; *end; list = end + 1) {
    end = strchr(list, separator);
    end = end ? end : list + strlen(list);
    const Text listed = {list, (size_t)(end - list)};
    if (isSameText(word, listed))
      return true;
  }
  return false;
}

// For a capture, or another switch.
static inline bool isSwitchedOn(const char *name) {
  return isAmong(textOf(name), setting("PASSDELTA_SWITCHES"), ',');
}
