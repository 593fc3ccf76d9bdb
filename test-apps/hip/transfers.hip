// Copies and fills of many sizes, for which HIP uses kernels of its own or DMA. It has no kernel, so
// it runs on any architecture.
#include <hip/hip_runtime.h>

#include <vector>

#include "check.h"

using Bytes = std::vector<unsigned char>;

int main() {
  for (size_t size : {1, 4, 100, 4099, 70000, 3 << 20}) {
    Bytes sent(size), received(size);
    for (size_t i = 0; i < size; i++) sent[i] = i % 251;
    void *first, *second;
    CHECK(hipMalloc(&first, size));
    CHECK(hipMalloc(&second, size));
    CHECK(hipMemcpy(first, sent.data(), size, hipMemcpyHostToDevice));
    CHECK(hipMemcpy(second, first, size, hipMemcpyDeviceToDevice));
    CHECK(hipMemcpy(received.data(), second, size, hipMemcpyDeviceToHost));
    EXPECT(received == sent);

    CHECK(hipMemset(second, 7, size - 1));
    CHECK(hipMemcpy(received.data(), second, size, hipMemcpyDeviceToHost));
    Bytes expected(size, 7);
    expected.back() = sent.back();
    EXPECT(received == expected);
    CHECK(hipFree(first));
    CHECK(hipFree(second));
  }
  puts("PASS");
}
