// Samples which machine pass is running on which function. The legacy pass manager has no
// callbacks, but keeps both on its thread's pretty stack, which a CPU timer's signal can read.
// src/record/samples.rs has the lines that this writes.
//
// The handler allocates nothing and takes no lock. It reads clocks and memory, and writes one line.
// It calls two functions of LLVM: one reads a thread-local pointer, and pass_names.h has the other.
#include "native/interposer/process.h"
#include "native/probe/images.h"
#include "native/probe/meters.h"
#include "native/probe/phase_file.h"
#include "next_symbol.h"
#include "pass_names.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

// Older versions of glibc lack this name.
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

// No compiler uses it. src/record/process_tree.rs sends it to ask for a position.
#define SAMPLE_SIGNAL (SIGRTMAX - 5)
#define RUN_PASSES "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE"

// Timers fire on the kernel's ticks, which are often further apart.
enum { Interval = 1000000, TrialInterval = 100000 };

static struct {
  const StackEntry *(*top)(void);
  const void *passEntryFunctions;
  const void *(*firstFunction)(const void *), *(*nextFunction)(const void *);
  const char *(*nameOf)(const void *, size_t *), *(*sourceOf)(const void *, size_t *);
  void (*constructStream)(void *, int file, bool closes, bool isUnbuffered, int kind);
  AddressRange image;
  // Without samples, only the time of all code generation is reported.
  bool isReady, takesSamples;
} llvm;

typedef struct Sampler {
  timer_t timer;
  bool hasTimer;
  int file;
  // Taken beforehand, since reading a name while LLVM changes one could crash.
  Map names;
  const void *pass, *function;
  uint64_t since, cpu;
} Sampler;

static __thread __attribute__((tls_model("initial-exec"))) Sampler *volatile sampler;
static pthread_key_t threadEnd;

// The system call reads the address before it finds the other arguments wrong.
static bool isReadable(const void *address) {
  return address && !(syscall(SYS_rt_sigprocmask, ~0, address, NULL, 8) != 0 && errno == EFAULT);
}

// An entry is on the stack a moment before its fields are set.
static bool isPass(const LegacyPass *pass) {
  return isReadable(pass) && isReadable((const void *)&pass->id) &&
         isWithin(llvm.image, pass->functions) && isReadable(pass->id) &&
         pass->kind <= LastPassKind && (!pass->resolver || isReadable(pass->resolver));
}

static void sample(char tag) {
  Sampler *own = sampler;
  if (!own)
    return;
  const LegacyPass *pass = NULL;
  const Text *function = NULL;
  for (const StackEntry *entry = llvm.top(); entry && !function; entry = entry->next)
    if (entry->functions == llvm.passEntryFunctions) {
      pass = pass ? pass : entry->pass;
      function = mapFind(&own->names, (uintptr_t)entry->value);
    }
  const uint64_t cpu = threadCpuTime(), now = nanosecondsNow(), used = cpu - own->cpu;
  own->cpu = cpu;
  if (!isPass(pass))
    return;
  if (own->pass != pass || own->function != function)
    own->since = now - used;
  own->pass = pass;
  own->function = function;
  const uint64_t numbers[] = {used, own->since, now};
  const Text texts[] = {nameOfPass(pass), function ? *function : textOf("")};
  writePhaseLine(own->file, tag, numbers, 3, texts, 2);
}

// For a compiler that is about to be stopped: what it would print in a crash report. LLVM's
// printers are not safe in a signal handler, so a copy of the process runs them, and may hang or
// crash alone.
static void writePosition(void) {
  if (!llvm.constructStream || syscall(SYS_clone, 0, 0, 0, 0, 0) != 0)
    return;
  const int file = openBesideTraces("position");
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  for (int number = 1; number < SIGRTMIN; ++number)
    signal(number, SIG_DFL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  alarm(1);
  void *stream[MaxStreamSize / sizeof(void *)] = {0};
  llvm.constructStream((void *)stream, file, false, true, 0);
  for (const StackEntry *entry = llvm.top(); entry; entry = entry->next)
    if (entry->functions != llvm.passEntryFunctions)
      entry->functions->print(entry, (void *)stream);
  _exit(0);
}

static void onSignal(int number, siginfo_t *cause, void *context) {
  (void)number;
  (void)context;
  const int saved = errno;
  sample(cause->si_code == SI_TIMER ? 's' : 'x');
  if (cause->si_code != SI_TIMER && !sampler)
    writePosition();
  errno = saved;
}

static void onCrash(void *cookie) {
  (void)cookie;
  sample('x');
}

static void stopSampling(void *unused) {
  (void)unused;
  Sampler *own = sampler;
  if (!own)
    return;
  sampler = NULL;
  if (own->hasTimer)
    timer_delete(own->timer);
  close(own->file);
  mapFree(&own->names);
  free(own);
}

__attribute__((constructor)) static void findLlvm(void) {
  const char *samples = lookUp(environ, "PASSDELTA_SAMPLES=");
  if (!samples || !cameThroughShim())
    return;
  const char *table = dlsym(RTLD_DEFAULT, "_ZTVN4llvm27PassManagerPrettyStackEntryE");
  llvm.top = dlsym(RTLD_DEFAULT, "_ZN4llvm20SavePrettyStackStateEv");
  llvm.firstFunction = dlsym(RTLD_DEFAULT, "LLVMGetFirstFunction");
  llvm.nextFunction = dlsym(RTLD_DEFAULT, "LLVMGetNextFunction");
  llvm.nameOf = dlsym(RTLD_DEFAULT, "LLVMGetValueName2");
  llvm.sourceOf = dlsym(RTLD_DEFAULT, "LLVMGetSourceFileName");
  if (!table || !llvm.top || !llvm.firstFunction || !llvm.nextFunction || !llvm.nameOf ||
      !llvm.sourceOf || pthread_key_create(&threadEnd, stopSampling) != 0)
    return;
  llvm.passEntryFunctions = table + VtableStart;
  llvm.image = imageAround((const void *)llvm.top);
  llvm.isReady = true;
  struct sigaction action;
  if (*samples != '1' || sigaction(SAMPLE_SIGNAL, NULL, &action) != 0 ||
      action.sa_handler != SIG_DFL)
    return;
  llvm.constructStream =
      dlsym(RTLD_DEFAULT, "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE");
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  llvm.takesSamples = sigaction(SAMPLE_SIGNAL, &action, NULL) == 0;
}

// Only where LLVM handles crashes already, since asking would make it do so.
static void listenForCrashes(void) {
  void (*add)(void (*)(void *), void *) =
      dlsym(RTLD_DEFAULT, "_ZN4llvm3sys16AddSignalHandlerEPFvPvES1_");
  struct sigaction action;
  if (add && sigaction(SIGQUIT, NULL, &action) == 0 &&
      isWithin(llvm.image, (const void *)action.sa_handler))
    add(onCrash, NULL);
}

static void prepareOnce(void) {
  copyPassRegistry();
  listenForCrashes();
}

static void copyFunctionNames(Sampler *own, const void *module) {
  for (const void *next = llvm.firstFunction(module); next; next = llvm.nextFunction(next)) {
    Text name;
    name.data = llvm.nameOf(next, &name.size);
    name = withoutEscape(name);
    Text *copy = checked(malloc(sizeof name + name.size));
    *copy = (Text){memcpy(copy + 1, name.size > 0 ? name.data : "", name.size), name.size};
    mapSet(&own->names, (uintptr_t)next, copy);
  }
}

static void startTimer(Sampler *own) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
  event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
  // A trial is too short for a tick.
  const bool isTrial = lookUp(environ, "PASSDELTA_TRIAL=");
  own->hasTimer =
      timer_create(isTrial ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, &event, &own->timer) == 0;
  const struct timespec period = {0, isTrial ? TrialInterval : Interval};
  if (own->hasTimer)
    timer_settime(own->timer, 0, &(struct itimerspec){period, period}, NULL);
}

OUT_OF_LINE void startSampling(const void *module, int file) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  Sampler *own = NEW(Sampler);
  own->file = file;
  if (llvm.takesSamples) {
    copyFunctionNames(own, module);
    pthread_once(&once, prepareOnce);
    // The first use of a library's thread-local storage allocates.
    llvm.top();
  }
  Text source;
  source.data = llvm.sourceOf(module, &source.size);
  writePhaseLine(file, llvm.takesSamples ? 'b' : 'u', NULL, 0, &source, 1);
  own->cpu = threadCpuTime();
  sampler = own;
  pthread_setspecific(threadEnd, own);
  if (llvm.takesSamples)
    startTimer(own);
}

// The probe calls this where code generation starts out of the interposer's sight, as in lld.
void passdelta_sample(const void *module) {
  stopSampling(NULL);
  const int file = llvm.isReady ? openBesideTraces("phases") : -1;
  if (file >= 0)
    WITH_MEMORY(startSampling(module, file), (close(file), reportFailure(ENOMEM)));
}

typedef bool RunPasses(void *manager, const void *module);
RunPasses runPasses __asm__(RUN_PASSES);

bool runPasses(void *manager, const void *module) {
  RunPasses *next =
      nextSymbol(RUN_PASSES, (void *)runPasses, llvm.isReady ? NULL : __builtin_return_address(0));
  const uint64_t before = threadCpuTime();
  passdelta_sample(module);
  const bool changed = next(manager, module);
  if (sampler)
    writePhaseEnd(sampler->file, 'e', threadCpuTime() - before);
  stopSampling(NULL);
  return changed;
}
