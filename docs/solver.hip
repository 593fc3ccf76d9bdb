// The program of getting-started.md: a solver that checks its total mass in every eighth step.
#include <hip/hip_runtime.h>
#include <roctx.h>

#include <cstdio>
#include <cstdlib>

constexpr int THREADS = 256, BLOCKS = 16, CELLS = BLOCKS * THREADS, LAYERS = 128, STEPS = 24;

void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "%s\n", hipGetErrorString(status));
  exit(1);
}

// Moves the top layer along by one cell.
__global__ void advect(const int *from, int *to) {
  int cell = blockIdx.x * THREADS + threadIdx.x;
  to[(cell + 1) % CELLS] = from[cell];
}

__global__ void total_mass(const int *cells, int *mass) {
  int own = 0;
  for (int cell = blockIdx.x * THREADS + threadIdx.x; cell < LAYERS * CELLS; cell += gridDim.x * THREADS)
    own += cells[cell] & 1;
  atomicAdd(mass, own);
}

bool is_mass_conserved(const int *cells, int *mass) {
  *mass = 0;
  total_mass<<<1, THREADS>>>(cells, mass);
  check(hipDeviceSynchronize());
  return *mass == LAYERS * CELLS;
}

int main() {
  int *cells, *spare, *mass;
  check(hipMalloc(&cells, LAYERS * CELLS * sizeof(int)));
  check(hipMalloc(&spare, CELLS * sizeof(int)));
  check(hipHostMalloc(&mass, sizeof(int)));
  check(hipMemset(cells, 1, LAYERS * CELLS * sizeof(int)));
  for (int step = 0; step < STEPS; step++) {
    roctxRangePush("step");
    advect<<<BLOCKS, THREADS>>>(cells, spare);
    advect<<<BLOCKS, THREADS>>>(spare, cells);
    check(hipDeviceSynchronize());
    if (step % 8 == 7 && !is_mass_conserved(cells, mass)) return 1;
    roctxRangePop();
  }
  puts("The mass was conserved.");
}
