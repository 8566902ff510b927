// The functions that only ask about a path. None of them gives away where a copy is.
#undef _FORTIFY_SOURCE
#include "native/hook.h"
#include "places.h"

// An empty path stands for the open file itself, or is an error that the kernel will report.
static const char *pathToAsk(int folder, const char *path, int flags, Place *place) {
  if (!path || !*path)
    return "";
  return findPlace(folder, path, !(flags & AT_SYMLINK_NOFOLLOW), place) ? visiblePath(place) : NULL;
}

// The arguments after `flags` are those of the next function, among which `chosen` is the path.
#define ASK(name, parameters, folder, flags, ...)                                                  \
  HOOK(int, name, parameters) {                                                                    \
    Place place;                                                                                   \
    const char *chosen = pathToAsk(folder, path, flags, &place);                                   \
    return chosen ? next_##name()(__VA_ARGS__) : -1;                                               \
  }

// Each of these also has a form for large files. Those with a version are from before glibc 2.33.
#define STATS(ending)                                                                              \
  ASK(stat##ending, (const char *path, void *out), AT_FDCWD, 0, chosen, out)                       \
  ASK(statfs##ending, (const char *path, void *out), AT_FDCWD, 0, chosen, out)                     \
  ASK(statvfs##ending, (const char *path, void *out), AT_FDCWD, 0, chosen, out)                    \
  ASK(lstat##ending, (const char *path, void *out), AT_FDCWD, AT_SYMLINK_NOFOLLOW, chosen, out)    \
  ASK(fstatat##ending, (int folder, const char *path, void *out, int flags), folder, flags,        \
      folder, chosen, out, flags)                                                                  \
  ASK(__xstat##ending, (int version, const char *path, void *out), AT_FDCWD, 0, version, chosen,   \
      out)                                                                                         \
  ASK(__lxstat##ending, (int version, const char *path, void *out), AT_FDCWD, AT_SYMLINK_NOFOLLOW, \
      version, chosen, out)                                                                        \
  ASK(__fxstatat##ending, (int version, int folder, const char *path, void *out, int flags),       \
      folder, flags, version, folder, chosen, out, flags)
STATS()
STATS(64)

// Rust's standard library tells whether the kernel has `statx` by the error for a null path.
ASK(statx, (int folder, const char *path, int flags, unsigned mask, void *out), folder, flags,
    folder, path ? chosen : NULL, flags, mask, out)
ASK(access, (const char *path, int mode), AT_FDCWD, 0, chosen, mode)
ASK(eaccess, (const char *path, int mode), AT_FDCWD, 0, chosen, mode)
ASK(euidaccess, (const char *path, int mode), AT_FDCWD, 0, chosen, mode)
ASK(faccessat, (int folder, const char *path, int mode, int flags), folder, flags, folder, chosen,
    mode, flags)
ASK(chdir, (const char *path), AT_FDCWD, 0, chosen)

HOOK(char *, getcwd, (char *out, size_t size)) {
  char *folder = next_getcwd()(out, size);
  if (folder)
    removeOverlayFolder(folder);
  return folder;
}

// LLVM learns the real path of an open file from its link in /proc.
// This goes straight to the kernel. rustc's allocator reads a link while it sets itself up, and
// before glibc 2.34 `dlsym` allocates, so looking up the next function would wait for ever.
HOOK(ssize_t, readlinkat, (int folder, const char *path, char *out, size_t size)) {
  Place place;
  char target[PATH_MAX];
  const char *chosen = pathToAsk(folder, path, AT_SYMLINK_NOFOLLOW, &place);
  const ssize_t length =
      chosen ? syscall(SYS_readlinkat, folder, chosen, target, PATH_MAX - 1) : -1;
  if (length < 0)
    return -1;
  target[length] = '\0';
  const size_t whole = (size_t)removeOverlayFolder(target), count = whole < size ? whole : size;
  memcpy(out, target, count);
  return (ssize_t)count;
}

HOOK(ssize_t, readlink, (const char *path, char *out, size_t size)) {
  return own_readlinkat(AT_FDCWD, path, out, size);
}

// The next `realpath` may be an old version, which refuses to allocate its result.
HOOK(char *, realpath, (const char *path, char *out)) {
  Place place;
  char real[PATH_MAX];
  const char *chosen = pathToAsk(AT_FDCWD, path, 0, &place);
  if (!chosen || !next_realpath()(chosen, real))
    return NULL;
  removeOverlayFolder(real);
  if (out)
    stpcpy(out, real);
  return out ? out : strdup(real);
}

HOOK(char *, __realpath_chk, (const char *path, char *out, size_t size)) {
  return size < PATH_MAX ? next___realpath_chk()(path, out, size) : own_realpath(path, out);
}

HOOK(char *, canonicalize_file_name, (const char *path)) { return own_realpath(path, NULL); }
