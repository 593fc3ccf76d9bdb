/* open_hip LIBRARY CODE_OBJECT [evict]: reaches HIP through dlopen and dlsym, after HSA has started,
 * and launches a kernel three times. With `evict`, it takes HIP's callback after the first, as
 * another profiler would. */
#include <dlfcn.h>
#include <hsa/hsa.h>

#include "../hip/check.h"

#define HIP(name, ...) CHECK(((int (*)())dlsym(hip, #name))(__VA_ARGS__))

int main(int argc, char **argv) {
  CHECK(hsa_init());
  void *hip = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), *module, *kernel;
  EXPECT(hip);
  HIP(hipModuleLoad, &module, argv[2]);
  HIP(hipModuleGetFunction, &kernel, module, "DummyKernel");
  for (int i = 0; i < 3; i++) {
    HIP(hipModuleLaunchKernel, kernel, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL);
    if (argc < 4) continue;
    void (*take)(void *) = dlsym(hip, "hipRegisterTracerCallback");
    if (take) take(NULL);
    for (int id = 1; !take && id < 1000; id++)
      ((int (*)(int))dlsym(hip, "hipRemoveActivityCallback"))(id);
  }
  HIP(hipDeviceSynchronize);
}
