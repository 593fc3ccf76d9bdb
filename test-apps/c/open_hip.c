/* open_hip LIBRARY CODE_OBJECT [evict|share]: reaches HIP through dlopen and dlsym, after HSA has
 * started, and launches a kernel three times. As another profiler would, it takes HIP's callback:
 * with `evict` after the first launch, and with `share` before all, and then it must see each. */
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <string.h>

#include "../hip/check.h"

#define HIP(name, ...) CHECK(((int (*)())dlsym(hip, #name))(__VA_ARGS__))

static int calls;

static int count_call(uint32_t domain, uint32_t operation, void *data) {
  calls += domain == 3;
  return 1;
}

int main(int argc, char **argv) {
  const char *how = argc > 3 ? argv[3] : "";
  CHECK(hsa_init());
  void *hip = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), *module, *kernel;
  EXPECT(hip);
  void (*take)(void *) = dlsym(hip, "hipRegisterTracerCallback");
  if (!strcmp(how, "share")) take(count_call);
  HIP(hipModuleLoad, &module, argv[2]);
  HIP(hipModuleGetFunction, &kernel, module, "DummyKernel");
  for (int i = 0; i < 3; i++) {
    HIP(hipModuleLaunchKernel, kernel, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL);
    for (int id = 1; !strcmp(how, "evict") && id < 1000; id++)
      ((int (*)(int))dlsym(hip, "hipRemoveActivityCallback"))(id);
  }
  HIP(hipDeviceSynchronize);
  EXPECT(strcmp(how, "share") || calls == 6);
}
