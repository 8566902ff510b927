// What the interposer asks about a program that is about to start. Nothing here allocates.
#pragma once

#include "native/hook.h"
#include "process.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

extern const ElfW(Ehdr) ownHeader __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static inline bool isExecutableFile(const char *path) {
  struct stat file;
  return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

// Finds `file` as execvp would.
static inline const char *searchPath(const char *file, char found[PATH_MAX]) {
  if (strchr(file, '/'))
    return file;
  const char *folder = lookUp(environ, "PATH=");
  for (folder = folder ? folder : "/bin:/usr/bin"; folder;) {
    const size_t length = strcspn(folder, ":");
    if (length + strlen(file) + sizeof "./" <= PATH_MAX) {
      char *end = length ? mempcpy(found, folder, length) : stpcpy(found, ".");
      stpcpy(stpcpy(end, "/"), file);
      if (isExecutableFile(found))
        return found;
    }
    folder = folder[length] ? folder + length + 1 : NULL;
  }
  return NULL;
}

// Resolves its links, or leaves `resolved` empty. Returns false for a program of another
// architecture or C library, whose loader would complain of the interposer, or fail.
static inline bool inspect(const char *path, char resolved[PATH_MAX]) {
  *resolved = '\0';
  const int file = path && isExecutableFile(path) ? openDirectly(AT_FDCWD, path, O_RDONLY, 0) : -1;
  if (file < 0)
    return true;
  pathOfFile(file, resolved);
  union {
    ElfW(Ehdr) header;
    char bytes[1024];
  } start = {0};
  const ssize_t length = read(file, &start, sizeof start);
  closeDirectly(file);
  if (length < (ssize_t)sizeof start.header || memcmp(&start, ELFMAG, SELFMAG) != 0)
    return true;
#ifdef __GLIBC__
  const char otherLoader[] = "/ld-musl-";
#else
  const char otherLoader[] = "/ld-linux";
#endif
  return start.header.e_ident[EI_CLASS] == ownHeader.e_ident[EI_CLASS] &&
         start.header.e_machine == ownHeader.e_machine &&
         !memmem(&start, sizeof start, otherLoader, sizeof otherLoader - 1);
}

// GCC's temporary files start with `cc`.
static inline bool hasFileEndingIn(char *const argv[], const char *ending, size_t length) {
  for (++argv; *argv; ++argv) {
    const size_t size = strlen(*argv);
    if (size > length && strncmp(*argv + size - length, ending, length) == 0 &&
        !startsWith(basename(*argv), "cc"))
      return true;
  }
  return false;
}

// Whether `list`, which session/variables.rs describes, has this executable. The shim has the
// last word.
static inline bool isListed(const char *list, const char *resolved, char *const argv[],
                            const char *host, bool isInCommand) {
  const char *name = basename(resolved);
  const char *plain = name;
  for (const char *dash = name; (dash = strchr(dash, '-')); ++dash)
    plain = dash[1] >= '0' && dash[1] <= '9' ? plain : dash + 1;
  bool isNamed = false;
  for (const char *word = list, *end; word && *word; word = end + (*end != '\0')) {
    end = word + strcspn(word, "/");
    if (*word == '-') {
      if (argv[1] && strncmp(argv[1], word, (size_t)(end - word)) == 0 && host &&
          strcmp(host, resolved) == 0)
        return false;
      continue;
    }
    if (*word == '^' && isInCommand)
      continue;
    word += *word == '^';
    const char *rest = *word == '*' ? plain : name;
    word += *word == '*';
    const size_t length = strcspn(word, "?/");
    if (strncmp(rest, word, length) != 0)
      continue;
    rest += length + strspn(rest + length, "0123456789.-");
    const char *ending = word + length + 1;
    isNamed |= (*rest == '\0' || strcmp(rest - 1, ".real") == 0) &&
               (ending > end || hasFileEndingIn(argv, ending, (size_t)(end - ending)));
  }
  return isNamed;
}
