/* OpenCL: builds a kernel as it runs, launches it five times, and reads an event's times. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include "../hip/check.h"

enum { COUNT = 1024 };

int main(void) {
  const char *source = "kernel void square(global int *a) { int i = get_global_id(0); a[i] = i * i; }";
  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  /* The call that uses each of these objects fails if it could not be made. */
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, timed, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "square", NULL);

  int squares[COUNT];
  size_t items = COUNT;
  cl_event event;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof squares, NULL, NULL);
  CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  for (int i = 0; i < 5; i++)
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof squares, squares, 0, NULL, NULL));
  for (int i = 0; i < COUNT; i++) EXPECT(squares[i] == i * i);

  cl_ulong start, end;
  CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
  CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
  EXPECT(0 < start && start < end);
  puts("PASS");
}
