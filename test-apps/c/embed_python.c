/* embed_python LIBPYTHON ARGUMENT…: a Python whose interpreter is a shared library. */
#include <dlfcn.h>

#include "../hip/check.h"

int main(int argc, char **argv) {
  void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  EXPECT(python);
  int (*run)(int, char **) = dlsym(python, "Py_BytesMain");
  return run(argc - 2, argv + 2);
}
