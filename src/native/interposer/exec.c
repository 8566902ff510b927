// Preloaded into every process of a build, to send each start of a compiler through passdelta's
// shim. No tool sees another path, flag or version than it would have.
//
// The exec functions run after fork or vfork, so they allocate nothing.
#include "process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/auxv.h>

// The first argument of src/record/shim.rs. A program's path and that program's argv follow it.
static const char ShimFlag[] = "--passdelta-shim";

typedef int Spawn(pid_t *, const char *, const posix_spawn_file_actions_t *,
                  const posix_spawnattr_t *, char *const[], char *const[]);

static int (*nextExecve)(const char *, char *const[], char *const[]);
static int (*nextExecvpe)(const char *, char *const[], char *const[]);
static Spawn *nextSpawn, *nextSpawnp;
static bool isShim;

// Another library's constructor may start a program before ours has run.
static void findNextFunctions(void) {
  if (nextSpawnp)
    return;
  nextExecve = dlsym(RTLD_NEXT, "execve");
  nextExecvpe = dlsym(RTLD_NEXT, "execvpe");
  nextSpawn = dlsym(RTLD_NEXT, "posix_spawn");
  nextSpawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

static bool resolve(const char *path, char resolved[PATH_MAX]) {
  const int file = open(path, O_PATH | O_CLOEXEC);
  if (file < 0)
    return false;
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  const bool found = readLink(link, resolved);
  close(file);
  return found;
}

// The next word of a list with slashes between its words, or null after the last.
static const char *nextWord(const char *word) {
  const char *slash = strchr(word, '/');
  return slash ? slash + 1 : NULL;
}

// Whether the registry lists this executable, whose links are resolved and whose name may end in a
// version, and does not list its first argument. The shim has the last word.
static bool isListed(const char *resolved, char *const argv[], char *const environment[]) {
  const char *name = basename(resolved);
  const char *dash = strrchr(name, '-'), *plain = dash ? dash + 1 : name;
  bool isNamed = false;
  for (const char *word = lookUp(environment, "PASSDELTA_EXECUTABLES="); word;
       word = nextWord(word)) {
    const size_t length = strcspn(word, "/");
    if (*word == '*')
      isNamed |= strlen(plain) == length - 1 && strncmp(plain, word + 1, length - 1) == 0;
    else if (*word != '-')
      isNamed |= strncmp(name, word, length) == 0 && strchr("-.", name[length]);
    else if (argv[1] && strncmp(argv[1], word, length) == 0)
      return false;
  }
  return isNamed;
}

// Finds `file` as execvp would.
static const char *searchPath(const char *file, char found[PATH_MAX]) {
  if (strchr(file, '/'))
    return file;
  for (const char *folder = lookUp(environ, "PATH="); folder;) {
    const int length = (int)strcspn(folder, ":");
    snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folder : ".", file);
    if (access(found, X_OK) == 0)
      return found;
    folder = folder[length] ? folder + length + 1 : NULL;
  }
  return NULL;
}

// The shim to start in place of `path`, or null to start it as asked.
static const char *shimFor(const char *path, char *const argv[], char *const environment[]) {
  const char *shim = lookUp(environment, "PASSDELTA_SHIM=");
  if (isShim || !shim || !path || !argv || !argv[0])
    return NULL;
  char resolved[PATH_MAX];
  const bool isWanted = resolve(path, resolved) && isListed(resolved, argv, environment);
  return isWanted && access(path, X_OK) == 0 && access(shim, X_OK) == 0 ? shim : NULL;
}

static size_t shimArgumentCount(char *const argv[]) {
  size_t count = 4;
  while (*argv++)
    ++count;
  return count;
}

static char **fillShimArguments(char **arguments, const char *path, char *const argv[]) {
  arguments[0] = "passdelta";
  arguments[1] = (char *)ShimFlag;
  arguments[2] = (char *)path;
  memcpy((void *)(arguments + 3), (const void *)argv, (shimArgumentCount(argv) - 3) * sizeof *argv);
  return arguments;
}

// Returns if `path` is not listed.
static void execShim(const char *path, char *const argv[], char *const environment[]) {
  findNextFunctions();
  const char *shim = shimFor(path, argv, environment);
  if (!shim)
    return;
  char *arguments[shimArgumentCount(argv)];
  nextExecve(shim, fillShimArguments(arguments, path, argv), environment);
}

int execve(const char *path, char *const argv[], char *const envp[]) {
  execShim(path, argv, envp);
  return nextExecve(path, argv, envp);
}

int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }

int execvp(const char *file, char *const argv[]) {
  char found[PATH_MAX];
  execShim(searchPath(file, found), argv, environ);
  return nextExecvpe(file, argv, environ);
}

static bool spawnedShim(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[],
                        char *const environment[]) {
  findNextFunctions();
  const char *shim = shimFor(path, argv, environment);
  if (!shim)
    return false;
  char *arguments[shimArgumentCount(argv)];
  fillShimArguments(arguments, path, argv);
  return nextSpawn(pid, shim, actions, attributes, arguments, environment) == 0;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  if (spawnedShim(pid, path, actions, attributes, argv, envp))
    return 0;
  return nextSpawn(pid, path, actions, attributes, argv, envp);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  char found[PATH_MAX];
  if (spawnedShim(pid, searchPath(file, found), actions, attributes, argv, envp))
    return 0;
  return nextSpawnp(pid, file, actions, attributes, argv, envp);
}

// A statically linked parent, such as a Go program, starts compilers without the functions above.
// Starting again from here costs a second load of the compiler's libraries.
__attribute__((constructor)) static void start(int argc, char *argv[]) {
  findNextFunctions();
  isShim = argc > 1 && strcmp(argv[1], ShimFlag) == 0;
  char self[PATH_MAX];
  if (!isShim && argc > 0 && readLink("/proc/self/exe", self) && isListed(self, argv, environ) &&
      !cameThroughShim())
    execShim((const char *)getauxval(AT_EXECFN), argv, environ); // NOLINT(*-no-int-to-ptr)
}
