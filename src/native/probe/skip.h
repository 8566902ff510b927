// For `passdelta try --skip`: which passes are not to run. C and C++.
#pragma once

#include "settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// Each line is a pass, a tab, and a symbol or nothing.
static inline const char *skipList(void) { return setting("PASSDELTA_SKIP"); }

// Skipping this in a function cuts off its body, for `try --without`.
#define BODY "(body)"

// A clone goes by the function that it was made from. What is skipped leaves a file, which is named
// after its line.
static inline bool isSkipped(Text pass, Text symbol) {
  int number = 0;
  for (const char *line = skipList(), *end; (end = strchr(line, '\n')); line = end + 1, ++number) {
    const char *tab = strchr(line, '\t');
    const Text listed = {line, (size_t)(tab - line)};
    const size_t size = (size_t)(end - tab - 1);
    const bool isInside =
        size == 0 || (size <= symbol.size && memcmp(tab + 1, symbol.data, size) == 0 &&
                      (size == symbol.size || symbol.data[size] == '.'));
    if (isInside && isSameText(listed, pass)) {
      char path[4096];
      snprintf(path, sizeof path, "%s/%d", setting("PASSDELTA_SKIPPED"), number);
      close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
      return true;
    }
  }
  return false;
}
