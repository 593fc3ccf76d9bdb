/* A HIP of a version that nobody knows, for open_hip. It fails if a tracer writes to its data. With
 * HAS_TABLE its calls go through a table that is longer than any known. */
#include <string.h>

#include "gpu.h"

static const char *names[] = {"unknown", "hipModuleLoad", "hipModuleLaunchKernel", "hipRuntimeGetVersion"};
static int (*tracer)(uint32_t domain, uint32_t operation, void *data);

void hipRegisterTracerCallback(void *callback) { tracer = callback; }
const char *hipApiName(uint32_t operation) { return names[operation < 4 ? operation : 0]; }
int hipModuleGetFunction() { return 0; }

#ifdef HAS_TABLE
int rocprofiler_register_library_api_table(const char *, void *, uint32_t, void **, uint64_t, uint64_t *);

enum { LAUNCH_KERNEL = 308, LOAD = 309, NEWEST = 699 };

static struct {
  uint64_t size;
  int (*volatile slots[NEWEST + 1])();
} table = {sizeof table};

static int load(void **module, const char *path) { return start_gpu(path), 0; }
static int launch(void) { return await(dispatch()), 0; }
static int newest(void) { return 0; }

int hipModuleLoad(void **module, const char *path) {
  uint64_t id;
  table.slots[LOAD] = load, table.slots[LAUNCH_KERNEL] = launch, table.slots[NEWEST] = newest;
  rocprofiler_register_library_api_table("hip", load, 990100, (void *[]){&table}, 1, &id);
  EXPECT(table.slots[NEWEST] == newest && !table.slots[0]);
  return table.slots[LOAD](module, path);
}

int hipModuleLaunchKernel() { return table.slots[LAUNCH_KERNEL](0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L); }
int hipDeviceSynchronize() { return tracer != NULL; }
#else
static void report(uint32_t operation) {
  char data[8192], before[sizeof data];
  memset(data, 0x5a, sizeof data);
  memcpy(before, data, sizeof data);
  EXPECT(tracer && tracer(3, operation, data) != 0 && !memcmp(data, before, sizeof data));
}

int hipModuleLoad(void **module, const char *path) { return start_gpu(path), report(1), 0; }
int hipModuleLaunchKernel() { return report(2), await(dispatch()), 0; }
int hipRuntimeGetVersion(int *version) { return report(3), *version = 990100000, 0; }
int hipDeviceSynchronize() { return 0; }
#endif
