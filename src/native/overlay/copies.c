#undef _FORTIFY_SOURCE
#include "copies.h"

#include "native/hook.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum { ChunkBytes = 1 << 30 };

static bool copyContent(int from, int to) {
  ssize_t count;
  do
    count = sendfile(to, from, NULL, ChunkBytes);
  while (count > 0);
  return count == 0;
}

static bool copyFile(const char *from, const char *to, const struct stat *status,
                     bool keepsContent) {
  const int source = openDirectly(AT_FDCWD, from, keepsContent ? O_RDONLY : O_PATH, 0);
  if (source < 0)
    return false;
  // `from` may be `to`, whose content another name shares.
  syscall(SYS_unlinkat, AT_FDCWD, to, 0);
  const int copy = openDirectly(AT_FDCWD, to, O_WRONLY | O_CREAT, (int)(status->st_mode & 07777));
  const bool isCopied = copy >= 0 && (!keepsContent || copyContent(source, copy));
  const int error = errno;
  if (copy >= 0) {
    const struct timespec times[2] = {status->st_atim, status->st_mtim};
    syscall(SYS_utimensat, copy, NULL, times, 0);
    closeDirectly(copy);
  }
  closeDirectly(source);
  errno = error;
  return isCopied;
}

static bool copyLink(const char *from, const char *to) {
  char target[PATH_MAX];
  return readLinkDirectly(from, target) >= 0 && syscall(SYS_symlinkat, target, AT_FDCWD, to) == 0;
}

static bool readStatus(const char *path, struct stat *status) {
  const int file = openDirectly(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
  if (file < 0)
    return false;
  const bool isRead = fstat(file, status) == 0;
  closeDirectly(file);
  return isRead;
}

const char *writablePath(Place *place, bool keepsContent) {
  if (place->isOutside)
    return place->path;
  if (!makeFoldersOfCopy(place))
    return NULL;
  if (!exists(place))
    return place->copy;
  const char *from = place->hasCopy ? place->copy : place->path;
  struct stat status;
  if (!readStatus(from, &status))
    return NULL;
  bool isReady = place->hasCopy;
  // A copy with several names was put there as an input, and other commands read it too.
  if (S_ISREG(status.st_mode))
    isReady =
        (isReady && status.st_nlink == 1) || copyFile(from, place->copy, &status, keepsContent);
  else if (S_ISDIR(status.st_mode))
    isReady = isReady || syscall(SYS_mkdirat, AT_FDCWD, place->copy, 0777) == 0;
  else if (S_ISLNK(status.st_mode))
    isReady = isReady || copyLink(from, place->copy);
  else
    return from;
  place->hasCopy = isReady;
  return isReady ? place->copy : NULL;
}

const char *newPath(Place *place) {
  if (exists(place) && !place->isOutside) {
    errno = EEXIST;
    return NULL;
  }
  return writablePath(place, false);
}

const char *pathToOpen(int folder, const char *path, int flags, Place *place) {
  const bool isNew = (flags & O_CREAT) && (flags & O_EXCL);
  if (!findPlace(folder, path, !(flags & O_NOFOLLOW) && !isNew, place))
    return NULL;
  if (isNew)
    return newPath(place);
  if (!(flags & (O_TRUNC | O_DIRECTORY | O_PATH)))
    logRead(place);
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC));
  return writes ? writablePath(place, !(flags & O_TRUNC)) : visiblePath(place);
}
