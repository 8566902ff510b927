// Preloaded into every process of a build, to send each start of a compiler through passdelta's
// shim. No tool sees another path, flag or version than it would have.
//
// The exec functions run after fork or vfork, so they allocate nothing.
#include "environment.h"
#include "program.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>

// The first argument of src/record/shim.rs. A program's path and that program's argv follow it.
static const char ShimFlag[] = "--passdelta-shim";

typedef int Exec(const char *, char *const[], char *const[]);
typedef int Spawn(pid_t *, const char *, const posix_spawn_file_actions_t *,
                  const posix_spawnattr_t *, char *const[], char *const[]);

// Each pair is for a path, and for a name to search for.
static Exec *nextExec[2];
static Spawn *nextSpawn[2];

// Another library's constructor may start a program before ours has run.
static void findNextFunctions(void) {
  if (nextSpawn[1])
    return;
  nextExec[0] = dlsym(RTLD_NEXT, "execve");
  nextExec[1] = dlsym(RTLD_NEXT, "execvpe");
  nextSpawn[0] = dlsym(RTLD_NEXT, "posix_spawn");
  nextSpawn[1] = dlsym(RTLD_NEXT, "posix_spawnp");
}

// What posix_spawn has and exec has not.
struct Child {
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
};

static int runNext(const struct Child *child, bool searches, const char *file, char *const argv[],
                   char *const envp[]) {
  findNextFunctions();
  if (!child)
    return nextExec[searches](file, argv, envp);
  return nextSpawn[searches](child->pid, file, child->actions, child->attributes, argv, envp);
}

// The shim to start in place of a program, or null to start that as asked.
static const char *shimFor(const char *resolved, char *const argv[], char *const envp[]) {
  const char *shim = lookUp(envp, "PASSDELTA_SHIM=");
  const bool isWanted =
      !isShim && shim && *resolved && argv && argv[0] &&
      isListed(lookUp(envp, "PASSDELTA_EXECUTABLES="), resolved, argv,
               lookUp(envp, "PASSDELTA_HOST="), lookUp(envp, "PASSDELTA_PARENT="));
  return isWanted && access(shim, X_OK) == 0 ? shim : NULL;
}

static int runShim(const struct Child *child, const char *shim, const char *path,
                   char *const argv[], char *const envp[]) {
  size_t count = 1;
  while (argv[count - 1])
    ++count;
  char *arguments[count + 3];
  arguments[0] = "passdelta";
  arguments[1] = (char *)ShimFlag;
  arguments[2] = (char *)path;
  memcpy((void *)(arguments + 3), (const void *)argv, count * sizeof *argv);
  return runNext(child, false, shim, arguments, envp);
}

static int run(const struct Child *child, bool searches, const char *file, char *const argv[],
               char *const given[]) {
  char found[PATH_MAX], resolved[PATH_MAX], text[countText(given)];
  char *variables[countVariables(given)];
  const char *path = searches ? searchPath(file, found) : file;
  size_t added;
  char *const *envp = completeEnvironment(given, inspect(path, resolved), variables, text, &added);
  const char *shim = shimFor(resolved, argv, envp);
  if (shim) {
    // In the shim these would mean something else.
    const bool isOwnPath = startsWith(path, "/proc/") || startsWith(path, "/dev/fd/");
    if (runShim(child, shim, isOwnPath ? resolved : path, argv, envp) == 0)
      return 0;
  }
  return runNext(child, searches, file, argv, envp);
}

int execve(const char *path, char *const argv[], char *const envp[]) {
  return run(NULL, false, path, argv, envp);
}

int execvpe(const char *file, char *const argv[], char *const envp[]) {
  return run(NULL, true, file, argv, envp);
}

int execv(const char *path, char *const argv[]) { return run(NULL, false, path, argv, environ); }

int execvp(const char *file, char *const argv[]) { return run(NULL, true, file, argv, environ); }

static int runList(bool searches, bool hasEnvironment, const char *file, const char *first,
                   va_list rest) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char *word = first; word; word = va_arg(counted, const char *))
    ++count;
  va_end(counted);
  char *argv[count];
  for (size_t index = 0; index < count; ++index)
    argv[index] = index == 0 ? (char *)first : va_arg(rest, char *);
  return run(NULL, searches, file, argv, hasEnvironment ? va_arg(rest, char *const *) : environ);
}

#define EXEC_LIST(name, searches, hasEnvironment)                                                  \
  int name(const char *file, const char *arg, ...) {                                               \
    va_list rest;                                                                                  \
    va_start(rest, arg);                                                                           \
    const int result = runList(searches, hasEnvironment, file, arg, rest);                         \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXEC_LIST(execl, false, false)
EXEC_LIST(execle, false, true)
EXEC_LIST(execlp, true, false)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// NOLINTBEGIN(readability-non-const-parameter): the next function writes to `pid`.
int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  return run(&(struct Child){pid, actions, attributes}, false, path, argv, envp);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  return run(&(struct Child){pid, actions, attributes}, true, file, argv, envp);
}
// NOLINTEND(readability-non-const-parameter)

// A statically linked parent, such as a Go program, starts compilers without the functions above.
// Starting again from here costs a second load of the compiler's libraries.
static void start(char *const argv[]) {
  findNextFunctions();
  isShim = argv && argv[0] && argv[1] && strcmp(argv[1], ShimFlag) == 0;
  char self[PATH_MAX];
  const char *shim = readLink("/proc/self/exe", self) ? shimFor(self, argv, environ) : NULL;
  if (shim && !cameThroughShim()) {
    const char *path = (const char *)getauxval(AT_EXECFN); // NOLINT(*-no-int-to-ptr)
    const bool isOwnPath = startsWith(path, "/proc/") || startsWith(path, "/dev/fd/");
    runShim(NULL, shim, isOwnPath ? self : path, argv, environ);
  }
  saveVariables();
}

#ifdef __GLIBC__
__attribute__((constructor(FirstConstructor))) static void startWithGlibc(int argc, char *argv[]) {
  start(argc > 0 ? argv : NULL);
}
#else
// Only glibc gives a constructor the arguments. On a new stack they lie just below the environment,
// after their count. An environment that is not on the stack has been moved, and they are lost.
__attribute__((constructor(FirstConstructor))) static void startWithOtherLibc(void) {
  char **argv = (uintptr_t)environ > (uintptr_t)__builtin_frame_address(0) ? environ - 1 : NULL;
  for (uintptr_t count = 0; argv && (uintptr_t)argv[-1] != count; ++count)
    --argv;
  start(argv);
}
#endif
