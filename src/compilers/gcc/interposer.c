// Keeps the objects that GCC's link-time optimizer makes, which its linker plugin deletes before
// the linker ends. They name the functions of a stripped program.
#include "native/interposer/process.h"

#include <fcntl.h>
#include <stdio.h>

int unlink(const char *name) {
  const char *folder = lookUp(environ, "PASSDELTA_RESCUE=");
  if (folder && (endsWith(name, ".ltrans.o") || endsWith(name, ".lto.o"))) {
    char kept[PATH_MAX];
    snprintf(kept, sizeof kept, "%s/%s", folder, basename(name));
    linkat(AT_FDCWD, name, AT_FDCWD, kept, 0);
  }
  return unlinkat(AT_FDCWD, name, 0);
}
