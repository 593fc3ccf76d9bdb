/* Preloaded by the benchmark. The program calls stopwatch_start once it is set up. The watch stops
 * after every other exit handler and destructor, so after a profiler's last write, and prints wall
 * and CPU nanoseconds. The CPU time is that of the whole process less the simulator's thread. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t start_wall, start_cpu;

static uint64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint64_t host_cpu(void) {
  uint64_t (*simulator_cpu)(void) = dlsym(RTLD_DEFAULT, "hsaprof_sim_cpu_ns");
  uint64_t simulator = simulator_cpu ? simulator_cpu() : 0;
  return now(CLOCK_PROCESS_CPUTIME_ID) - simulator;
}

static pid_t simulator_thread(void) {
  DIR *tasks = opendir("/proc/self/task");
  pid_t found = 0;
  for (struct dirent *task; tasks && (task = readdir(tasks));) {
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
    FILE *file = fopen(path, "r");
    if (!file) continue;
    if (fgets(name, sizeof name, file) && !strcmp(name, "hsaprof-sim\n")) found = atoi(task->d_name);
    fclose(file);
  }
  if (tasks) closedir(tasks);
  return found;
}

/* A GPU never takes its submitter's core. Every other thread runs where the kernel puts it. */
static void pin_apart(void) {
  cpu_set_t allowed;
  pid_t threads[2] = {0, simulator_thread()};
  if (!threads[1] || sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2) return;
  for (int cpu = 0, pinned = 0; pinned < 2; cpu++) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(threads[pinned++], sizeof one, &one);
  }
}

void stopwatch_start(void) {
  pin_apart();
  start_cpu = host_cpu();
  start_wall = now(CLOCK_MONOTONIC);
}

static void stop(int status, void *unused) {
  if (!start_wall) return;
  fflush(NULL);
  uint64_t wall = now(CLOCK_MONOTONIC) - start_wall;
  fprintf(stderr, "stopwatch %lu %lu\n", wall, host_cpu() - start_cpu);
}

/* Registered before the program starts, so it runs last. */
__attribute__((constructor)) static void install(void) { on_exit(stop, NULL); }
