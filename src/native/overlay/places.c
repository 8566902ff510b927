#undef _FORTIFY_SOURCE
#include "places.h"

#include "native/hook.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>

// The kernel gives up after as many links.
enum { MaxLinks = 40, MaxWritable = 4 * PATH_MAX };

// The variables are copied, since a program may change its environment.
static char overlay[PATH_MAX / 2], files[PATH_MAX], writable[MaxWritable];

static bool isSetUp(void) {
  const char *folder = *overlay ? NULL : getenv("PASSDELTA_OVERLAY");
  const char *others = folder ? getenv("PASSDELTA_WRITABLE") : NULL;
  if (others && strlen(folder) < sizeof overlay && strlen(others) < sizeof writable) {
    stpcpy(writable, others);
    stpcpy(stpcpy(files, folder), "/files");
    stpcpy(overlay, folder);
  }
  return *overlay;
}

// No process of the command goes on if passdelta is killed.
__attribute__((constructor)) static void start(void) {
  if (isSetUp())
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool isWithin(const char *path, const char *folder, size_t length) {
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static bool isWithinAny(const char *path, const char *lines) {
  for (size_t length; *lines; lines += length + (lines[length] != '\0')) {
    length = strcspn(lines, "\n");
    if (length > 0 && isWithin(path, lines, length))
      return true;
  }
  return false;
}

// A build may be in /dev/shm, so /dev itself is walked through.
static bool isLeftAlone(const char *path) {
  const bool isDevice = strncmp(path, "/dev/", strlen("/dev/")) == 0;
  return (isDevice && !isWithinAny(path, "/dev/shm")) || isWithinAny(path, "/proc\n/sys") ||
         isWithinAny(path, writable);
}

long removeOverlayFolder(char *path) {
  const size_t length = isSetUp() ? strlen(files) : 0;
  if (length > 0 && isWithin(path, files, length)) {
    const char *rest = path[length] ? path + length : "/";
    memmove(path, rest, strlen(rest) + 1);
  }
  return (long)strlen(path);
}

static bool fail(int error) {
  errno = error;
  return false;
}

// Writes `first/second`. `second` may lie in `out`.
static bool join(char out[PATH_MAX], const char *first, const char *second) {
  const size_t length = strlen(first), rest = strlen(second);
  if (length + rest + 1 >= PATH_MAX)
    return fail(ENAMETOOLONG);
  memmove(out + length + 1, second, rest + 1);
  *(char *)mempcpy(out, first, length) = '/';
  return true;
}

// The name is the 64-bit FNV-1a hash of the path.
static void markerOf(const char *path, char marker[PATH_MAX]) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *path; ++path)
    hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
  char *end = stpcpy(stpcpy(marker, overlay), "/hidden/");
  for (int shift = 60; shift >= 0; shift -= 4)
    *end++ = "0123456789abcdef"[(hash >> shift) & 15];
  *end = '\0';
}

static bool isHidden(const char *path) {
  char marker[PATH_MAX];
  markerOf(path, marker);
  return syscall(SYS_faccessat, AT_FDCWD, marker, F_OK) == 0;
}

// Leaves `target` empty unless it is a link.
static bool isThere(const char *path, char target[PATH_MAX]) {
  *target = '\0';
  return readLinkDirectly(path, target) >= 0 || errno == EINVAL;
}

// Goes from a folder to one of its entries, whose name has just been added to the path.
static bool enter(Place *place, char target[PATH_MAX]) {
  if (!join(place->copy, files, place->path + 1))
    return false;
  // Only a folder that has a copy can have hidden entries.
  const bool isVisible = place->hasOriginal && !(place->hasCopy && isHidden(place->path));
  *target = '\0';
  errno = ENOENT;
  place->hasOriginal = isVisible && isThere(place->path, target);
  const int error = errno;
  char ownTarget[PATH_MAX];
  place->hasCopy = place->hasCopy && isThere(place->copy, ownTarget);
  if (place->hasCopy)
    stpcpy(target, ownTarget);
  return exists(place) || error == ENOENT || fail(error);
}

static void logPath(char kind, const char *path) {
  const int error = errno;
  char line[PATH_MAX + 1];
  stpcpy(stpcpy(line, overlay), "/log");
  const int log = openDirectly(AT_FDCWD, line, O_WRONLY | O_APPEND, 0);
  if (log >= 0) {
    *line = kind;
    syscall(SYS_write, log, line, stpcpy(line + 1, path) + 1 - line);
    closeDirectly(log);
  }
  errno = error;
}

void logRead(const Place *place) {
  if (!place->isOutside && exists(place))
    logPath(place->hasCopy ? 'c' : 'o', place->path);
}

static void goToRoot(Place *place) {
  *place->path = '\0';
  stpcpy(place->copy, files);
  place->hasCopy = place->hasOriginal = true;
}

static void removeLastName(char *path) {
  char *slash = strrchr(path, '/');
  *(slash ? slash : path) = '\0';
}

// Resolves `rest`, an absolute path, one name at a time. A link or `..` rewrites it, and the walk
// starts again from the root.
static bool walk(char rest[PATH_MAX], bool followsLink, Place *place) {
  char target[PATH_MAX], *next = rest;
  int links = 0;
  goToRoot(place);
  while (*(next += strspn(next, "/"))) {
    const char *name = next;
    const size_t length = strcspn(name, "/");
    next += length;
    if (length == 1 && *name == '.')
      continue;
    *target = '\0';
    if (length != 2 || strncmp(name, "..", 2) != 0) {
      *(char *)mempcpy(stpcpy(strchr(place->path, '\0'), "/"), name, length) = '\0';
      if (isLeftAlone(place->path)) {
        stpcpy(strchr(place->path, '\0'), next);
        return place->isOutside = true;
      }
      if (!enter(place, target))
        return false;
      if (!exists(place)) {
        const bool isLast = next[strspn(next, "/")] == '\0';
        stpcpy(strchr(place->path, '\0'), isLast ? "" : next);
        logPath('m', place->path);
        return isLast || fail(ENOENT);
      }
      if (!*target || (!*next && !followsLink))
        continue;
      if (++links > MaxLinks)
        return fail(ELOOP);
    }
    removeLastName(place->path);
    if (!join(rest, target, next) || !join(rest, *target == '/' ? "" : place->path, rest))
      return false;
    next = rest;
    goToRoot(place);
  }
  if (!*place->path)
    stpcpy(place->path, "/");
  return true;
}

bool findPlace(int folder, const char *path, bool followsLink, Place *place) {
  if (!path || !*path)
    return fail(path ? ENOENT : EFAULT);
  if (strlen(path) >= PATH_MAX)
    return fail(ENAMETOOLONG);
  place->hasCopy = place->hasOriginal = false;
  place->isOutside = !isSetUp();
  if (place->isOutside) {
    stpcpy(place->path, path);
    return true;
  }
  const int error = errno;
  char start[PATH_MAX], whole[PATH_MAX];
  *start = '\0';
  if (*path != '/' && (folder == AT_FDCWD ? syscall(SYS_getcwd, start, sizeof start)
                                          : pathOfFile(folder, start)) < 0)
    return false;
  removeOverlayFolder(start);
  if (!join(whole, start, path) || !walk(whole, followsLink, place))
    return false;
  errno = error;
  return true;
}

bool isFolder(const char *path) {
  const int error = errno;
  const int folder = openDirectly(AT_FDCWD, path, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
  if (folder >= 0)
    closeDirectly(folder);
  errno = error;
  return folder >= 0;
}

// A folder that has both is shown as the original, so that it stays the same folder.
const char *visiblePath(const Place *place) {
  const bool isOriginal = place->hasOriginal && (!place->hasCopy || isFolder(place->copy));
  return place->isOutside || isOriginal ? place->path : place->copy;
}

bool makeFoldersOfCopy(const Place *place) {
  char folder[PATH_MAX];
  stpcpy(folder, place->copy);
  for (char *slash = folder + strlen(files); (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    if (syscall(SYS_mkdirat, AT_FDCWD, folder, 0777) != 0 && errno != EEXIST)
      return false;
    *slash = '/';
  }
  return true;
}

bool hideOriginal(const Place *place) {
  char marker[PATH_MAX];
  markerOf(place->path, marker);
  const int file =
      makeFoldersOfCopy(place) ? openDirectly(AT_FDCWD, marker, O_WRONLY | O_CREAT, 0600) : -1;
  if (file >= 0)
    closeDirectly(file);
  return file >= 0;
}
