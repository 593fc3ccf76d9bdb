/* embed_python LIBPYTHON ARGUMENT…: a Python whose interpreter is a shared library. */
#include <dlfcn.h>

#include "../hip/check.h"

int main(int argc, char **argv) {
  void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  EXPECT(python);
  int (*run)(int, char **) = dlsym(python, "Py_BytesMain");
  int status = run(argc - 2, argv + 2);

  /* With this variable, the interpreter is then unloaded, and a kernel is launched. */
  const char *hip_path = getenv("THEN_UNLOAD_AND_USE");
  if (hip_path) {
    EXPECT(dlclose(python) == 0);
    void *hip = dlopen(hip_path, RTLD_NOW), *memory;
    int (*allocate)(void **, size_t) = dlsym(hip, "hipMalloc");
    int (*fill)(void *, int, size_t) = dlsym(hip, "hipMemset");
    int (*wait)(void) = dlsym(hip, "hipDeviceSynchronize");
    EXPECT(allocate(&memory, 64) == 0 && fill(memory, 1, 64) == 0 && wait() == 0);
  }
  return status;
}
