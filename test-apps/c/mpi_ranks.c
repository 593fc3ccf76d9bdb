/* An MPI program in which rank r runs 10 * (r + 1) kernels.
 *
 *   mpi_ranks CODE_OBJECT [FAILING_RANK] */
#include <mpi.h>

#include "gpu.h"

int main(int argc, char **argv) {
  int rank;
  CHECK(MPI_Init(&argc, &argv));
  CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  start_gpu(argv[1]);
  for (int i = 0; i < 10 * (rank + 1); i++) await(dispatch());
  CHECK(MPI_Barrier(MPI_COMM_WORLD));
  if (argc > 2 && atoi(argv[2]) == rank) exit(7);
  CHECK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK(MPI_Finalize());
}
