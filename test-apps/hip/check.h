// How the test programs fail: the cause on stderr, and status 1.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define FAIL(format, ...) \
  (fprintf(stderr, "FAIL: %s:%d: " format "\n", __FILE__, __LINE__, __VA_ARGS__), exit(1))

#define EXPECT(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

// For calls that return 0 on success.
#define CHECK(call)                                       \
  do {                                                    \
    int status = (call);                                  \
    if (status) FAIL("%s returned %d", #call, status);    \
  } while (0)
