// The functions that make, remove or rename an entry of a folder, or change a file's attributes.
#undef _FORTIFY_SOURCE
#include "copies.h"
#include "native/hook.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static int fail(int error) {
  errno = error;
  return -1;
}

static const char *pathToMake(int folder, const char *path, Place *place) {
  return findPlace(folder, path, false, place) ? newPath(place) : NULL;
}

static const char *pathToChange(int folder, const char *path, int flags, Place *place) {
  const bool followsLink = !(flags & AT_SYMLINK_NOFOLLOW);
  return findPlace(folder, path, followsLink, place) ? writablePath(place, true) : NULL;
}

// The arguments after `choice` are those of the next function, among which `chosen` is the path.
#define CHANGE(name, parameters, choice, ...)                                                      \
  HOOK(int, name, parameters) {                                                                    \
    Place place;                                                                                   \
    const char *chosen = choice;                                                                   \
    return chosen ? next_##name()(__VA_ARGS__) : -1;                                               \
  }
#define NEW(folder) pathToMake(folder, path, &place)
#define OLD(folder, flags) pathToChange(folder, path, flags, &place)

CHANGE(mkdir, (const char *path, mode_t mode), NEW(AT_FDCWD), chosen, mode)
CHANGE(mkdirat, (int folder, const char *path, mode_t mode), NEW(folder), folder, chosen, mode)
CHANGE(mkfifo, (const char *path, mode_t mode), NEW(AT_FDCWD), chosen, mode)
CHANGE(symlink, (const char *target, const char *path), NEW(AT_FDCWD), target, chosen)
CHANGE(symlinkat, (const char *target, int folder, const char *path), NEW(folder), target, folder,
       chosen)
CHANGE(chmod, (const char *path, mode_t mode), OLD(AT_FDCWD, 0), chosen, mode)
CHANGE(fchmodat, (int folder, const char *path, mode_t mode, int flags), OLD(folder, flags), folder,
       chosen, mode, flags)
CHANGE(chown, (const char *path, uid_t user, gid_t group), OLD(AT_FDCWD, 0), chosen, user, group)
CHANGE(lchown, (const char *path, uid_t user, gid_t group), OLD(AT_FDCWD, AT_SYMLINK_NOFOLLOW),
       chosen, user, group)
CHANGE(fchownat, (int folder, const char *path, uid_t user, gid_t group, int flags),
       OLD(folder, flags), folder, chosen, user, group, flags)
CHANGE(truncate, (const char *path, long length), OLD(AT_FDCWD, 0), chosen, length)
#ifdef __GLIBC__
CHANGE(truncate64, (const char *path, long long length), OLD(AT_FDCWD, 0), chosen, length)
#endif
CHANGE(utime, (const char *path, const void *times), OLD(AT_FDCWD, 0), chosen, times)
CHANGE(utimes, (const char *path, const void *times), OLD(AT_FDCWD, 0), chosen, times)
CHANGE(lutimes, (const char *path, const void *times), OLD(AT_FDCWD, AT_SYMLINK_NOFOLLOW), chosen,
       times)
CHANGE(utimensat, (int folder, const char *path, const void *times, int flags), OLD(folder, flags),
       folder, chosen, times, flags)

// A file that is open for reading may be the user's own, and its attributes can still be changed.
static bool isOriginal(int file, char path[PATH_MAX]) {
  Place place;
  return pathOfFile(file, path) > 0 && *path == '/' && findPlace(AT_FDCWD, path, false, &place) &&
         !place.isOutside;
}

HOOK(int, fchmod, (int file, mode_t mode)) {
  char path[PATH_MAX];
  return isOriginal(file, path) ? own_chmod(path, mode) : next_fchmod()(file, mode);
}

HOOK(int, fchown, (int file, uid_t user, gid_t group)) {
  char path[PATH_MAX];
  return isOriginal(file, path) ? own_chown(path, user, group) : next_fchown()(file, user, group);
}

HOOK(int, futimens, (int file, const void *times)) {
  char path[PATH_MAX];
  return isOriginal(file, path) ? own_utimensat(AT_FDCWD, path, times, 0)
                                : next_futimens()(file, times);
}

// This goes through the overlay's own `opendir`.
static bool isEmpty(const char *path) {
  DIR *folder = opendir(path);
  int entries = 0;
  while (folder && entries <= 2 && readdir(folder))
    ++entries;
  if (folder)
    closedir(folder);
  return entries <= 2;
}

HOOK(int, unlinkat, (int folder, const char *path, int flags)) {
  Place place;
  if (!findPlace(folder, path, false, &place))
    return -1;
  if (place.isOutside || !place.hasOriginal)
    return next_unlinkat()(folder, visiblePath(&place), flags);
  const bool wantsFolder = flags & AT_REMOVEDIR;
  if (isFolder(visiblePath(&place)) != wantsFolder)
    return fail(wantsFolder ? ENOTDIR : EISDIR);
  if (wantsFolder && !isEmpty(place.path))
    return fail(ENOTEMPTY);
  if (place.hasCopy && next_unlinkat()(folder, place.copy, flags) != 0)
    return -1;
  return hideOriginal(&place) ? 0 : -1;
}

HOOK(int, unlink, (const char *path)) { return own_unlinkat(AT_FDCWD, path, 0); }

HOOK(int, rmdir, (const char *path)) { return own_unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

HOOK(int, remove, (const char *path)) {
  const int result = own_unlink(path);
  return result != 0 && errno == EISDIR ? own_rmdir(path) : result;
}

HOOK(int, renameat2, (int fromFolder, const char *from, int toFolder, const char *to, int flags)) {
  Place source, target;
  if (!findPlace(fromFolder, from, false, &source) || !findPlace(toFolder, to, false, &target))
    return -1;
  // A caller takes this to mean that it has to copy the folder.
  if (!source.isOutside && source.hasOriginal && isFolder(source.path))
    return fail(EXDEV);
  const char *sourcePath = writablePath(&source, true);
  const char *targetPath = writablePath(&target, flags != 0);
  if (!sourcePath || !targetPath ||
      syscall(SYS_renameat2, fromFolder, sourcePath, toFolder, targetPath, flags) != 0)
    return -1;
  return source.isOutside || !source.hasOriginal || hideOriginal(&source) ? 0 : -1;
}

HOOK(int, renameat, (int fromFolder, const char *from, int toFolder, const char *to)) {
  return own_renameat2(fromFolder, from, toFolder, to, 0);
}

HOOK(int, rename, (const char *from, const char *to)) {
  return own_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

HOOK(int, linkat, (int fromFolder, const char *from, int toFolder, const char *to, int flags)) {
  Place source, target;
  if (!findPlace(fromFolder, from, flags & AT_SYMLINK_FOLLOW, &source))
    return -1;
  const char *targetPath = pathToMake(toFolder, to, &target);
  const char *sourcePath = source.hasCopy ? source.copy : writablePath(&source, true);
  return sourcePath && targetPath
             ? next_linkat()(fromFolder, sourcePath, toFolder, targetPath, flags)
             : -1;
}

HOOK(int, link, (const char *from, const char *to)) {
  return own_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}
