// Keeps the objects that GCC's link-time optimizer makes, which its linker plugin deletes before
// the linker ends. They name the functions of a stripped program.
#include "native/hook.h"
#include "native/interposer/process.h"

#include <errno.h>

static void rescue(const char *path, const char *folder) {
  const char *name = basename(path);
  char kept[PATH_MAX];
  if (strlen(folder) + strlen(name) + 1 >= sizeof kept)
    return;
  stpcpy(stpcpy(stpcpy(kept, folder), "/"), name);
  const int error = errno;
  syscall(SYS_linkat, AT_FDCWD, path, AT_FDCWD, kept, 0);
  errno = error;
}

HOOK(int, unlink, (const char *path)) {
  const char *folder = lookUp(environ, "PASSDELTA_RESCUE=");
  if (folder && (endsWith(path, ".ltrans.o") || endsWith(path, ".lto.o")))
    rescue(path, folder);
  return next_unlink()(path);
}
