// How the test programs fail: the cause on stderr, and status 1.
#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                                        \
  do {                                                                           \
    if (!(condition)) {                                                          \
      fprintf(stderr, "FAIL: line %d: %s is false\n", __LINE__, #condition);     \
      exit(1);                                                                   \
    }                                                                            \
  } while (0)

// For calls that return 0 on success.
#define CHECK(call)                                                              \
  do {                                                                           \
    if (int status = (call)) {                                                   \
      fprintf(stderr, "FAIL: line %d: %s returned %d\n", __LINE__, #call, status); \
      exit(1);                                                                   \
    }                                                                            \
  } while (0)
