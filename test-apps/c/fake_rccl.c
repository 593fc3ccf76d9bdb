/* Stands in for an RCCL whose communicators do not block. It launches nothing. After an operation,
 * a communicator refuses every call until the program has asked for its state, as RCCL's does until
 * the operation is done. With -DPROGRAM, this is a program that loads it, and is two ranks. */
#include <stddef.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 4, IN_PROGRESS = 7, FLOAT = 7 };
enum { ALL_REDUCE = 1, SEND = 9, RECV = 10, INIT_RANK_CONFIG = 19, SPLIT = 23 };
enum { ASYNC_ERROR = 26, COUNT = 27, USER_RANK = 29, SLOTS = 37 };

typedef struct { char bytes[128]; } Id;
typedef struct { int rank, ranks, is_busy, refusals; } Comm;
typedef struct { size_t size; void *slots[SLOTS]; } Table;

#ifdef PROGRAM
#include <dlfcn.h>
#include <hsa/hsa.h>

#include "../hip/check.h"

static Table *table;
#define CALL(slot, ...) ((int (*)())table->slots[slot])(__VA_ARGS__)

static void finish(int status, Comm **comm) {
  EXPECT(status == IN_PROGRESS);
  CHECK(CALL(ASYNC_ERROR, *comm, &status));
  EXPECT((*comm)->refusals == 0);
}

int main(int argc, char **argv) {
  table = dlsym(dlopen(argv[1], RTLD_NOW), "table");
  CHECK(hsa_init());
  for (int rank = 0; rank < 2; rank++) {
    Comm *world, *part;
    finish(CALL(INIT_RANK_CONFIG, &world, 2, (Id){"world"}, rank, NULL), &world);
    finish(CALL(SPLIT, world, 0, rank, &part, NULL), &world);
    finish(CALL(ALL_REDUCE, NULL, NULL, 1L, FLOAT, 0, world, NULL), &world);
    finish(CALL(ALL_REDUCE, NULL, NULL, 2L, FLOAT, 0, part, NULL), &part);
    finish(CALL(rank ? RECV : SEND, NULL, 3L, FLOAT, 1 - rank, world, NULL), &world);
  }
  CHECK(hsa_shut_down());
}
#else
#include <stdlib.h>

Table table;

static int refuses(Comm *comm) {
  comm->refusals += comm->is_busy;
  return comm->is_busy;
}

static int begin(Comm *comm) {
  if (refuses(comm)) return INVALID_ARGUMENT;
  comm->is_busy = 1;
  return IN_PROGRESS;
}

static int init_rank_config(Comm **comm, int ranks, Id id, int rank, void *config) {
  *comm = malloc(sizeof **comm);
  **comm = (Comm){rank, ranks};
  return begin(*comm);
}

static int split(Comm *comm, int color, int key, Comm **child, void *config) {
  *child = malloc(sizeof **child);
  **child = (Comm){key, comm->ranks};
  return begin(comm);
}

static int all_reduce(void *from, void *to, size_t count, int type, int op, Comm *comm, void *stream) {
  return begin(comm);
}

static int transfer(void *buffer, size_t count, int type, int peer, Comm *comm, void *stream) {
  return begin(comm);
}

static int async_error(Comm *comm, int *state) { return *state = comm->is_busy = SUCCESS; }

static int count(Comm *comm, int *ranks) {
  *ranks = comm->ranks;
  return refuses(comm) ? INVALID_ARGUMENT : SUCCESS;
}

static int user_rank(Comm *comm, int *rank) {
  *rank = comm->rank;
  return refuses(comm) ? INVALID_ARGUMENT : SUCCESS;
}

__attribute__((constructor)) static void fill_table(void) {
  table.size = sizeof table;
  for (int slot = 0; slot < SLOTS; slot++) table.slots[slot] = begin;
  table.slots[ALL_REDUCE] = all_reduce;
  table.slots[SEND] = table.slots[RECV] = transfer;
  table.slots[INIT_RANK_CONFIG] = init_rank_config;
  table.slots[SPLIT] = split;
  table.slots[ASYNC_ERROR] = async_error;
  table.slots[COUNT] = count;
  table.slots[USER_RANK] = user_rank;
}
#endif
