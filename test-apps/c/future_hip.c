/* A HIP of a version that nobody knows, for open_hip. It fails if a tracer writes to its data. */
#include <string.h>

#include "gpu.h"

static const char *names[] = {"unknown", "hipModuleLoad", "hipModuleLaunchKernel", "hipRuntimeGetVersion"};
static int (*tracer)(uint32_t domain, uint32_t operation, void *data);

static void report(uint32_t operation) {
  char data[8192], before[sizeof data];
  memset(data, 0x5a, sizeof data);
  memcpy(before, data, sizeof data);
  EXPECT(tracer && tracer(3, operation, data) != 0 && !memcmp(data, before, sizeof data));
}

void hipRegisterTracerCallback(void *callback) { tracer = callback; }
const char *hipApiName(uint32_t operation) { return names[operation < 4 ? operation : 0]; }
int hipModuleLoad(void **module, const char *path) { return start_gpu(path), report(1), 0; }
int hipModuleGetFunction() { return 0; }
int hipModuleLaunchKernel() { return report(2), await(dispatch()), 0; }
int hipRuntimeGetVersion(int *version) { return report(3), *version = 990100000, 0; }
int hipDeviceSynchronize() { return 0; }
