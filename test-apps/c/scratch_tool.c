/* A tool library that prints the kind of each scratch event, on runtimes that have them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "table.h"

static uint32_t print_kind(const uint32_t *event) {
  fprintf(stderr, "scratch event %u\n", *event);
  return 0;
}

bool OnLoad(struct table *root, uint64_t major, uint64_t failures, const char **failed) {
  if (root->major < 3) return true;
  struct table *tools = root->slots[4];
  for (int slot = 0; slot < 6; slot++) tools->slots[slot] = print_kind;
  return true;
}
