/* A tool library that shows the library in $TOOL the runtime's real tables, under a major version
 * from the future. $TABLE says whose: root, core or amd. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "../hip/check.h"

/* hsa_api_trace.h is C++, so these give the start of its tables. */
typedef struct {
  uint32_t major, bytes, step, reserved;
} version_t;

typedef struct {
  version_t version;
  version_t *core, *amd;
} root_t;

typedef bool on_load_t(root_t *, uint64_t, uint64_t, const char *const *);

on_load_t OnLoad;

bool OnLoad(root_t *root, uint64_t major, uint64_t failed_count, const char *const *failed) {
  void *tool = dlopen(getenv("TOOL"), RTLD_NOW);
  EXPECT(tool);
  on_load_t *on_load = (on_load_t *)dlsym(tool, "OnLoad");
  EXPECT(on_load);

  const char *table = getenv("TABLE");
  version_t *version = !strcmp(table, "core")  ? root->core
                       : !strcmp(table, "amd") ? root->amd
                                               : &root->version;
  uint32_t real_major = version->major;
  version->major = 99;
  EXPECT(!on_load(root, major, failed_count, failed));
  version->major = real_major;
  return true;
}
