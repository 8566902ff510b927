// What the interposer asks about its own process. Nothing here allocates.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static inline const char *lookUp(char *const environment[], const char *nameAndEquals) {
  const size_t length = strlen(nameAndEquals);
  for (; environment && *environment; ++environment)
    if (strncmp(*environment, nameAndEquals, length) == 0)
      return *environment + length;
  return NULL;
}

static inline bool readLink(const char *link, char target[PATH_MAX]) {
  const ssize_t length = readlink(link, target, PATH_MAX - 1);
  if (length > 0)
    target[length] = '\0';
  return length > 0;
}

// Whether the shim started this executable. Its children inherit the variable, but not the path.
static inline bool cameThroughShim(void) {
  char self[PATH_MAX];
  const char *host = lookUp(environ, "PASSDELTA_HOST=");
  return host && readLink("/proc/self/exe", self) && strcmp(host, self) == 0;
}
