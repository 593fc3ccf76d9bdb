/* OpenMP offload through GCC's libgomp, which uses HSA without HIP. */
#include <omp.h>

#include "../hip/check.h"

enum { COUNT = 4096, ROUNDS = 3 };

int main(void) {
  static float sums[COUNT];
  int ran_on_host = 1;
  for (int round = 0; round < ROUNDS; round++) {
#pragma omp target teams distribute parallel for map(tofrom : sums, ran_on_host)  // launches 3 in main
    for (int i = 0; i < COUNT; i++) {
      sums[i] += i;
      if (i == 0) ran_on_host = omp_is_initial_device();
    }
  }
  EXPECT(!ran_on_host);
  for (int i = 0; i < COUNT; i++) EXPECT(sums[i] == ROUNDS * i);
  puts("PASS");
}
