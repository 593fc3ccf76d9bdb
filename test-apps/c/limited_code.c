/* limited_code CODE_OBJECT: loads it from memory, as HIP does, while no file may be as large. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "gpu.h"

int main(int argc, char **argv) {
  start_gpu(argv[1]);
  int file = open(argv[1], O_RDONLY);
  size_t size = lseek(file, 0, SEEK_END);
  void *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(pread(file, code, size, 0) == size);
  hsa_code_object_reader_t reader;
  hsa_executable_symbol_t symbol;
  CHECK(hsa_code_object_reader_create_from_memory(code, size, &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                  &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));

  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_FSIZE, &limit));
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size - 1, limit.rlim_max}));
  CHECK(hsa_executable_freeze(executable, NULL));
  CHECK(setrlimit(RLIMIT_FSIZE, &limit));

  CHECK(hsa_executable_get_symbol_by_name(executable, "DummyKernel.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                       &kernel_object));
  await(dispatch());
  await(dispatch());
  puts("PASS");
}
