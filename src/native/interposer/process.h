// What the interposer asks about its own process. Nothing here allocates.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static inline bool startsWith(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static inline bool endsWith(const char *text, const char *ending) {
  const size_t length = strlen(text), wanted = strlen(ending);
  return length >= wanted && strcmp(text + length - wanted, ending) == 0;
}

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

static inline bool ownExecutableEndsWith(const char *ending) {
  char self[PATH_MAX];
  return readLink("/proc/self/exe", self) && endsWith(self, ending);
}

// Whether the shim started this executable. Its children inherit the variable, but not the path.
static inline bool cameThroughShim(void) {
  char self[PATH_MAX];
  const char *host = lookUp(environ, "PASSDELTA_HOST=");
  return host && readLink("/proc/self/exe", self) && strcmp(host, self) == 0;
}
