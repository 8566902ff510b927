#include "environment.h"

#include "process.h"

#include <stdlib.h>
#include <sys/mman.h>

static const char Preload[] = "LD_PRELOAD=", Sanitizer[] = "ASAN_OPTIONS=";
// The interposer's path, and that of a spare copy, with a colon between them.
static const char Copies[] = "PASSDELTA_PRELOAD=";
static const char Shim[] = "PASSDELTA_SHIM=", NoCache[] = "CCACHE_DISABLE=";
static char Hide[] = "PASSDELTA_HIDE=1";
// Programs built with GCC's ASan refuse to start after any preloaded library.
static const char Tolerant[] = "verify_asan_link_order=0";

bool isShim;

// passdelta's own variables as this process got them. The list ends in null, or is null.
static char **saved;
static size_t savedCount;

static bool isOwn(const char *variable) {
  const bool isUsers = startsWith(variable, "PASSDELTA_CACHE_DIR=") ||
                       startsWith(variable, "PASSDELTA_CXX=") ||
                       startsWith(variable, "PASSDELTA_DEBUG_PATH=") ||
                       startsWith(variable, "PASSDELTA_LLVM_INCLUDE=");
  return (startsWith(variable, "PASSDELTA_") && !isUsers) || startsWith(variable, NoCache);
}

static const char *nextEntry(const char *entry, size_t length) {
  return entry + length + (entry[length] != '\0');
}

static bool listHas(const char *list, const char *wanted, size_t wantedLength) {
  for (size_t length; *list; list = nextEntry(list, length)) {
    length = strcspn(list, ":");
    if (length == wantedLength && strncmp(list, wanted, length) == 0)
      return true;
  }
  return false;
}

// Writes `name`, the entries of `list` that are not in `dropped`, and then `last`. Returns the end,
// or `out` if the list is empty.
static char *writeList(char *out, const char *name, const char *list, const char *dropped,
                       const char *last) {
  char *const start = stpcpy(out, name), *end = start;
  for (size_t length; list && *list; list = nextEntry(list, length)) {
    length = strcspn(list, ":");
    if (!listHas(dropped, list, length))
      end = stpcpy(mempcpy(end, list, length), ":");
  }
  if (last)
    end = stpcpy(stpcpy(end, last), ":");
  end[-1] = '\0';
  return end == start ? out : end;
}

// For the life of the process. Leak checkers would report what came from `malloc`.
static void *allocate(size_t size) {
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static void hideVariables(void) {
  char **visible = (char **)allocate(countVariables(environ) * sizeof *visible), **next = visible;
  char *text = allocate(countText(environ));
  if (!visible || !text)
    return;
  const bool isCache = ownExecutableEndsWith("/ccache");
  for (char **variable = environ; *variable; ++variable) {
    const bool isPreload = startsWith(*variable, Preload);
    if (isPreload || startsWith(*variable, Sanitizer)) {
      const char *name = isPreload ? Preload : Sanitizer;
      char *end = writeList(text, name, lookUp(environ, name),
                            isPreload ? lookUp(saved, Copies) : Tolerant, NULL);
      if (end != text)
        *next++ = text;
      text = end;
    } else if (!isOwn(*variable) || (isCache && startsWith(*variable, NoCache))) {
      *next++ = *variable;
    }
  }
  environ = visible;
}

void saveVariables(void) {
  if (!lookUp(environ, Copies))
    return;
  // They are copied, since some programs write their title over the originals.
  size_t count = 0, size = 0;
  for (char **variable = environ; *variable; ++variable) {
    count += isOwn(*variable);
    size += isOwn(*variable) ? strlen(*variable) + 1 : 0;
  }
  saved = (char **)allocate(((count + 1) * sizeof *saved) + size);
  if (!saved)
    return;
  char *copy = (char *)(saved + count + 1);
  for (char **variable = environ; *variable; ++variable) {
    if (isOwn(*variable) && strcmp(*variable, Hide) != 0) {
      saved[savedCount++] = copy;
      copy = stpcpy(copy, *variable) + 1;
    }
  }
  if (isShim)
    unsetenv("PASSDELTA_HIDE");
  else if (lookUp(environ, Hide) && lookUp(saved, Copies))
    hideVariables();
}

const char *ownVariable(char *const environment[], const char *nameAndEquals) {
  return lookUp(lookUp(environment, Shim) ? environment : saved, nameAndEquals);
}

size_t countVariables(char *const environment[]) {
  size_t count = savedCount + 4;
  for (; environment && *environment; ++environment)
    ++count;
  return count;
}

size_t countText(char *const environment[]) {
  const char *parts[] = {lookUp(environment, Preload), lookUp(environment, Sanitizer),
                         ownVariable(environment, Copies)};
  size_t size = sizeof Preload + sizeof Sanitizer + sizeof Tolerant + 8;
  for (size_t index = 0; index < sizeof parts / sizeof *parts; ++index)
    size += parts[index] ? strlen(parts[index]) : 0;
  return size;
}

// A copy may have been deleted, or be out of reach of another user or root folder.
static const char *readableCopy(const char *copies, char path[PATH_MAX]) {
  for (size_t length; *copies; copies = nextEntry(copies, length)) {
    length = strcspn(copies, ":");
    if (length >= PATH_MAX)
      continue;
    *(char *)mempcpy(path, copies, length) = '\0';
    if (access(path, R_OK) == 0)
      return path;
  }
  return NULL;
}

static bool isAmong(const char *variable, char *const others[], size_t count) {
  const size_t length = strcspn(variable, "=") + 1;
  for (size_t index = 0; index < count; ++index)
    if (strncmp(variable, others[index], length) == 0)
      return true;
  return false;
}

char *const *completeEnvironment(char *const environment[], bool canPreload, char **variables,
                                 char *text, size_t *added) {
  *added = 0;
  const char *copies = ownVariable(environment, Copies);
  if (!copies)
    return environment;
  char path[PATH_MAX];
  const char *own = canPreload ? readableCopy(copies, path) : NULL;
  const char *preload = lookUp(environment, Preload), *options = lookUp(environment, Sanitizer);
  const bool wasDropped = !lookUp(environment, Shim);
  if (own && !wasDropped && preload && options && listHas(preload, own, strlen(own)) &&
      endsWith(options, Tolerant))
    return environment;

  size_t count = 0;
  char *end = writeList(text, Preload, preload, copies, own);
  if (end != text)
    variables[count++] = text;
  if (own) {
    variables[count++] = end;
    writeList(end, Sanitizer, options, Tolerant, Tolerant);
  }
  if (own && wasDropped) {
    variables[count++] = Hide;
    for (size_t index = 0; index < savedCount; ++index)
      variables[count++] = saved[index];
  }
  *added = count;
  for (; environment && *environment; ++environment)
    if (!startsWith(*environment, Preload) && !isAmong(*environment, variables, *added))
      variables[count++] = *environment;
  variables[count] = NULL;
  return variables;
}
