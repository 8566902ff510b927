// The functions that start a program, and the loader's search for a library. With them, a benchmark
// or cargo runs what has just been built in the overlay, and not the user's file of that name.
#undef _FORTIFY_SOURCE
#include "native/hook.h"
#include "places.h"

#include <link.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>

// `place` holds the result.
static const char *programPath(const char *path, Place *place) {
  if (!findPlace(AT_FDCWD, path, true, place) || place->isOutside || !place->hasCopy)
    return path;
  logRead(place);
  return place->copy;
}

// The same for a name that may have to be looked up in PATH.
static const char *searchedPath(const char *name, Place *place) {
  const char *folders = getenv("PATH");
  if (strchr(name, '/'))
    return programPath(name, place);
  for (size_t length; folders && *folders; folders += length + (folders[length] != '\0')) {
    char path[PATH_MAX];
    length = strcspn(folders, ":");
    if (length == 0 || length + strlen(name) + 2 > sizeof path)
      continue;
    stpcpy(stpcpy(stpncpy(path, folders, length), "/"), name);
    if (access(path, X_OK) == 0)
      return programPath(path, place) == path ? name : place->copy;
  }
  return name;
}

HOOK(int, execve, (const char *path, char *const words[], char *const variables[])) {
  Place place;
  return next_execve()(programPath(path, &place), words, variables);
}

HOOK(int, execv, (const char *path, char *const words[])) {
  Place place;
  return next_execv()(programPath(path, &place), words);
}

HOOK(int, execvp, (const char *name, char *const words[])) {
  Place place;
  return next_execvp()(searchedPath(name, &place), words);
}

HOOK(int, execvpe, (const char *name, char *const words[], char *const variables[])) {
  Place place;
  return next_execvpe()(searchedPath(name, &place), words, variables);
}

#define SPAWNS(name, find)                                                                         \
  HOOK(int, name,                                                                                  \
       (pid_t * process, const char *path, const posix_spawn_file_actions_t *actions,              \
        const posix_spawnattr_t *attributes, char *const words[], char *const variables[])) {      \
    Place place;                                                                                   \
    return next_##name()(process, find(path, &place), actions, attributes, words, variables);      \
  }
SPAWNS(posix_spawn, programPath)
SPAWNS(posix_spawnp, searchedPath)

#ifdef __GLIBC__
// The loader opens libraries by itself, past any hook. It calls these two if this library is also
// in LD_AUDIT.
__attribute__((visibility("default"))) unsigned la_version(unsigned version) { return version; }

// NOLINTNEXTLINE(readability-non-const-parameter,readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) char *la_objsearch(const char *name, uintptr_t *cookie,
                                                          unsigned flag) {
  (void)cookie;
  (void)flag;
  static Place place;
  char path[PATH_MAX];
  if (!strchr(name, '/') || strlen(name) >= sizeof path)
    return (char *)name;
  // $ORIGIN of a program in the overlay is in there too.
  stpcpy(path, name);
  removeOverlayFolder(path);
  if (!findPlace(AT_FDCWD, path, true, &place) || place.isOutside || !exists(&place))
    return (char *)name;
  logRead(&place);
  return (char *)visiblePath(&place);
}
#endif
