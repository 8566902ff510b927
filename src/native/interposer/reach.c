// Reports a process that has put the session's folder out of its own reach, by changing its user,
// its root or its mounts. No compiler that it starts can be observed, and without this nothing
// would tell why. The report is opened before the change, since afterwards it cannot be.
#undef _FORTIFY_SOURCE
#include "environment.h"
#include "native/hook.h"
#include "process.h"

#include <errno.h>

typedef struct Report {
  int file;
  char path[PATH_MAX];
  // It is read beforehand, since /proc may be out of reach too.
  char program[PATH_MAX];
} Report;

static void openReport(Report *report) {
  static const char Name[] = "/out-of-reach";
  const char *session = ownVariable(environ, "PASSDELTA_SESSION=");
  report->file = -1;
  if (!session || strlen(session) + sizeof Name > PATH_MAX ||
      !readLink("/proc/self/exe", report->program))
    return;
  stpcpy(stpcpy(report->path, session), Name);
  report->file = openDirectly(AT_FDCWD, report->path, O_WRONLY | O_APPEND, 0);
}

// A line is a letter for the kind of change, and the program.
static int closeReport(Report *report, char kind, int result) {
  if (report->file < 0)
    return result;
  const int error = errno;
  // This asks as the real user, who is the one that a new program will run as for good.
  if (result == 0 && syscall(SYS_faccessat, AT_FDCWD, report->path, W_OK) != 0) {
    char line[PATH_MAX + 2];
    *line = kind;
    syscall(SYS_write, report->file, line, stpcpy(stpcpy(line + 1, report->program), "\n") - line);
  }
  closeDirectly(report->file);
  errno = error;
  return result;
}

#define WATCH(name, kind, parameters, ...)                                                         \
  HOOK(int, name, parameters) {                                                                    \
    Report report;                                                                                 \
    openReport(&report);                                                                           \
    return closeReport(&report, kind, next_##name()(__VA_ARGS__));                                 \
  }

WATCH(setuid, 'u', (uid_t user), user)
WATCH(setreuid, 'u', (uid_t real, uid_t effective), real, effective)
WATCH(setresuid, 'u', (uid_t real, uid_t effective, uid_t saved), real, effective, saved)
WATCH(chroot, 'm', (const char *folder), folder)
WATCH(setns, 'm', (int file, int kind), file, kind)
WATCH(mount, 'm',
      (const char *source, const char *target, const char *type, unsigned long flags,
       const void *data),
      source, target, type, flags, data)
WATCH(move_mount, 'm',
      (int fromFolder, const char *from, int toFolder, const char *to, unsigned flags), fromFolder,
      from, toFolder, to, flags)
