/* Preloaded. Prints the line of /proc/self/status with the peak resident memory, at exit. */
#include <stdio.h>
#include <string.h>

__attribute__((destructor)) static void report(void) {
  FILE *status = fopen("/proc/self/status", "r");
  for (char line[256]; status && fgets(line, sizeof line, status);)
    if (!strncmp(line, "VmHWM:", 6)) fputs(line, stderr);
}
