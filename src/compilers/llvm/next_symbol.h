// Finds the function of LLVM's that the interposer stands in front of.
#pragma once

#include <dlfcn.h>
#include <stddef.h>

// The caller's own dependencies come first: a process may hold several LLVMs, and one that was
// opened with dlopen is visible only from the library that uses it. A compiler has one, and gives
// no `caller`, since finding the caller's library reads its whole symbol table.
static inline void *nextSymbol(const char *name, const void *own, const void *caller) {
  Dl_info library;
  void *handle = caller && dladdr(caller, &library)
                     ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                     : NULL;
  void *found = handle ? dlsym(handle, name) : NULL;
  return found && found != own ? found : dlsym(RTLD_NEXT, name);
}
