/* Names each SIGUSR1 and SIGUSR2 that it gets, until another signal ends it. */
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  sigprocmask(SIG_BLOCK, &both, NULL);
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int signal; fputs("waiting\n", stdout), !sigwait(&both, &signal);)
    fputs(signal == SIGUSR1 ? "USR1\n" : "USR2\n", stdout);
}
