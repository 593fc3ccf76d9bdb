/* Has a child send five real-time signals to the process group, and then another, with a value, to
 * its parent. Prints how many of the first kind came before that one, and the value. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGRTMIN);
  sigaddset(&both, SIGRTMIN + 1);
  sigprocmask(SIG_BLOCK, &both, NULL);
  pid_t launcher = getppid();
  siginfo_t info;
  /* Once this has come back, the launcher is ready. */
  if (!fork()) return kill(launcher, SIGRTMIN + 1);
  sigwaitinfo(&both, &info);
  if (!fork()) {
    for (int i = 0; i < 5; i++) kill(0, SIGRTMIN);
    return sigqueue(launcher, SIGRTMIN + 1, (union sigval){42});
  }
  int count = 0;
  while (sigwaitinfo(&both, &info) == SIGRTMIN) count++;
  printf("%d %d\n", count, info.si_value.sival_int);
}
