/* Any of the API tables that the runtime gives a tool. */
#pragma once

#include <stdint.h>

struct table {
  uint32_t major, bytes, step, reserved;
  void *slots[];
};
