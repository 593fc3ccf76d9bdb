/* Built against a libroctx64.so.4 with AMD's symbol version, which is then missing. */
#include <hsa/hsa.h>
#include <roctracer/roctx.h>

int main(void) {
  roctxRangePush("linked");
  hsa_status_t status = hsa_init();
  return roctxRangePop() || status;
}
