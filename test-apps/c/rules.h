/* The frame of a program that checks one named rule: PROGRAM RULE CODE_OBJECT prints PASS. */
#pragma once

#include <string.h>

#include "gpu.h"

#define RULE(name) {#name, name}

typedef struct {
  const char *name;
  void (*check)(void);
} rule_t;

/* The rules end with an empty one. */
static int check_rule(const rule_t *rule, int argc, char **argv) {
  EXPECT(argc == 3);
  for (; rule->name; rule++) {
    if (strcmp(rule->name, argv[1])) continue;
    start_gpu(argv[2]);
    rule->check();
    CHECK(hsa_shut_down());
    puts("PASS");
    return 0;
  }
  fprintf(stderr, "no such rule: %s\n", argv[1]);
  return 2;
}

/* Dispatches DummyKernel with this many waves, and returns its completion signal. */
static inline hsa_signal_t dispatch_waves(uint32_t waves) {
  hsa_kernel_dispatch_packet_t packet = dummy_packet();
  packet.grid_size_x = 64 * waves;
  submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
  return packet.completion_signal;
}
