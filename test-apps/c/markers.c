/* markers CASE CODE_OBJECT [COUNT]: ROCTx, used well and badly. */
#include <dlfcn.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "gpu.h"

static void kernels(int count) {
  while (count--) await(dispatch());
}

static void on_thread(void *(*work)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, argument));
  CHECK(pthread_join(thread, NULL));
}

static void *stop(void *range) { return roctxRangeStop(*(roctx_range_id_t *)range), NULL; }
static void *mark(void *text) { return roctxMark(text), NULL; }
static void *leave_open(void *text) { return roctxRangePush(text), NULL; }

static void nest(void) {
  roctx_range_id_t range = roctxRangeStart("handed over");
  kernels(1);
  EXPECT(roctxRangePush("inner") == 1);
  kernels(2);
  EXPECT(roctxRangePop() == 1);
  on_thread(stop, &range);
}

static void misuse(void) {
  char *huge = calloc(1, 100 << 20);
  /* The cut falls inside a character. */
  for (int at = 1; at + 2 < 100 << 20; at += 2) memcpy(huge + at, "é", 2);
  huge[0] = 'x';
  roctxMark(huge);
  roctxMark(NULL);
  roctxRangePush(NULL);
  roctxRangePop();
  roctxMark("caf\xe9");
  EXPECT(roctxRangePop() == 0 && roctxRangePop() == -1 && roctxRangePush("never popped") == 0);
  roctxRangeStop(12345);
  on_thread(leave_open, "left by its thread");
  roctxRangePush("last");
}

static void select_regions(void) {
  kernels(1);
  CHECK(roctxProfilerPause(0));
  CHECK(roctxProfilerPause(0));
  roctxRangePush("warm-up");
  kernels(2);
  roctxRangePop();
  roctxRangePush("epoch");
  CHECK(roctxProfilerResume(0));
  kernels(4);
  CHECK(roctxProfilerPause(0));
  roctxRangePop();
  roctxMark("unseen");
  kernels(8);
}

static _Atomic int toggles;

static void *toggle(void *unused) {
  for (; toggles < 10000; toggles++) {
    CHECK(toggles % 2 ? roctxProfilerResume(0) : roctxProfilerPause(0));
    usleep(1);
  }
  return NULL;
}

/* Keeps the queue full meanwhile, and prints how many kernels that took. */
static void toggle_under_load(void) {
  pthread_t thread;
  hsa_kernel_dispatch_packet_t packet = dummy_packet();
  packet.completion_signal.handle = 0;
  CHECK(pthread_create(&thread, NULL, toggle, NULL));
  uint64_t count = 0;
  for (; toggles < 10000; count++) {
    while (count - hsa_queue_load_read_index_scacquire(queue) >= queue->size - 1) usleep(1);
    submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
  }
  CHECK(pthread_join(thread, NULL));
  kernels(1);
  printf("%lu\n", count + 1);
}

static volatile long ticks;
static void tick(int unused) { roctxMark("a tick, with a longer text than the range's"), ticks++; }

/* Only this thread takes the signal: the others began with it blocked. */
static void interrupt(const sigset_t *alarm, long count) {
  roctxMark("first");
  signal(SIGALRM, tick);
  CHECK(pthread_sigmask(SIG_UNBLOCK, alarm, NULL));
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL));
  while (count--) roctxRangePush("work"), roctxRangePop();
  CHECK(pthread_sigmask(SIG_BLOCK, alarm, NULL));
  printf("%ld", ticks);
}

/* Overflows before the runtime starts. The pop of "lost" is dropped, and so is the push after it. */
static int overflow(long count) {
  roctxRangePush("kept");
  roctxRangePush("lost");
  while (count--) roctxMark("early");
  roctxRangePop();
  roctxRangePush("unseen");
  CHECK(hsa_init());
  roctxRangePop();
  return roctxRangePop();
}

/* Calls ROCTx as Python's ctypes would. */
static void call_through(void *library) {
  EXPECT(library);
  ((int (*)(const char *))dlsym(library, "roctxRangePushA"))("opened");
  kernels(1);
  ((int (*)(void))dlsym(library, "roctxRangePop"))();
}

int main(int argc, char **argv) {
  EXPECT(argc >= 3);
  const char *name = argv[1];
  const long count = argc > 3 ? atol(argv[3]) : 0;
  void *library = strcmp(name, "open") ? NULL : dlopen(argv[3], RTLD_NOW);
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  CHECK(pthread_sigmask(SIG_BLOCK, &alarm, NULL));
  if (!strcmp(name, "overflow")) return overflow(count);
  if (!strcmp(name, "inherit")) {
    roctxRangePush("inherited");
    return fork() ? wait(NULL) < 0 : hsa_init() || roctxRangePop();
  }
  if (!strcmp(name, "early"))
    for (long i = 0; i < count; i++) roctxMark("early");
  if (!strcmp(name, "fork")) {
    roctxMark("parent");
    if (fork()) return wait(NULL), hsa_init();
  }

  /* This range begins before the runtime, and ends after it. */
  EXPECT(roctxRangePush("outer") == 0);
  start_gpu(argv[2]);
  if (!strcmp(name, "nest")) nest();
  if (!strcmp(name, "interrupt")) interrupt(&alarm, count);
  if (!strcmp(name, "misuse")) misuse();
  if (!strcmp(name, "select") || !strcmp(name, "die")) select_regions();
  if (!strcmp(name, "toggle")) toggle_under_load();
  if (!strcmp(name, "die")) raise(SIGKILL);
  if (!strcmp(name, "open")) call_through(library);
  if (!strcmp(name, "threads"))
    for (long i = 0; i < count; i++) on_thread(mark, "passing");
  CHECK(hsa_queue_destroy(queue));
  CHECK(hsa_shut_down());
  roctxRangePop();
}
