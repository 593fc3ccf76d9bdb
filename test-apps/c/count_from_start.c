/* Preloaded under callgrind, which then spends little on a program's set-up. */
#include <valgrind/callgrind.h>

void stopwatch_start(void) { CALLGRIND_START_INSTRUMENTATION; }
