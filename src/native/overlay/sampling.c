// Samples a benchmark, to find its hot code. Only programs and libraries in the overlay count.
//
// $PASSDELTA_PROFILE names a file. Each sample adds to it an address as the linker gave it, in 8
// bytes, and then the path of the copy that has it, with a zero byte.
#include "native/hook.h"
#include "places.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.gregs[REG_RIP])
#elif defined(__aarch64__)
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.pc)
#endif

#ifdef PROGRAM_COUNTER
// The kernel rounds the interval up to its own tick.
enum { MaxSegments = 32, IntervalNanoseconds = 1000 * 1000 };

typedef struct Sample {
  uint64_t address;
  char path[PATH_MAX];
} Sample;

typedef struct Segment {
  uintptr_t start, end, shift;
  char path[PATH_MAX];
} Segment;

static Segment segments[MaxSegments];
static int segmentCount;
static char profile[PATH_MAX];

static int addSegments(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size;
  (void)unused;
  char path[PATH_MAX] = "";
  if (!*object->dlpi_name)
    readLinkDirectly("/proc/self/exe", path);
  else if (strlen(object->dlpi_name) < sizeof path)
    stpcpy(path, object->dlpi_name);
  removeOverlayFolder(path);
  Place place;
  if (!strchr(path, '/') || !findPlace(AT_FDCWD, path, true, &place) || place.isOutside ||
      !place.hasCopy)
    return 0;
  for (int index = 0; index < object->dlpi_phnum && segmentCount < MaxSegments; ++index) {
    const ElfW(Phdr) *header = &object->dlpi_phdr[index];
    if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
      continue;
    Segment *segment = &segments[segmentCount++];
    segment->shift = object->dlpi_addr;
    segment->start = object->dlpi_addr + header->p_vaddr;
    segment->end = segment->start + header->p_memsz;
    stpcpy(segment->path, place.path);
  }
  return 0;
}

// The file is opened each time, since the program may close what it has not opened itself.
static void takeSample(int signal, siginfo_t *info, void *context) {
  (void)signal;
  (void)info;
  const uintptr_t address = (uintptr_t)PROGRAM_COUNTER((ucontext_t *)context);
  const int error = errno;
  for (const Segment *segment = segments; segment < segments + segmentCount; ++segment) {
    if (address < segment->start || address >= segment->end)
      continue;
    Sample sample;
    sample.address = address - segment->shift;
    const char *end = stpcpy(sample.path, segment->path) + 1;
    const int file = openDirectly(AT_FDCWD, profile, O_WRONLY | O_APPEND, 0);
    syscall(SYS_write, file, &sample, end - (const char *)&sample);
    closeDirectly(file);
  }
  errno = error;
}

// Unlike that of `setitimer`, this timer ends at `exec`, where the handler does.
static void startTimer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
  const struct itimerspec interval = {{0, IntervalNanoseconds}, {0, IntervalNanoseconds}};
  int timer = 0;
  if (syscall(SYS_timer_create, CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0)
    syscall(SYS_timer_settime, timer, 0, &interval, NULL);
}

__attribute__((constructor)) static void startSampling(void) {
  const char *file = getenv("PASSDELTA_PROFILE");
  if (!file || strlen(file) >= sizeof profile)
    return;
  stpcpy(profile, file);
  dl_iterate_phdr(addSegments, NULL);
  if (segmentCount == 0)
    return;
  const struct sigaction action = {.sa_sigaction = takeSample, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGPROF, &action, NULL);
  pthread_atfork(NULL, NULL, startTimer);
  startTimer();
}
#endif
