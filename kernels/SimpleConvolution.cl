// The intercept test's convolution: one work-item per pixel. It needs no device library.

// The host compares results bit for bit, so a product is rounded before it is added.
#pragma OPENCL FP_CONTRACT OFF

#define WORKGROUP_SIZE 64

__attribute__((reqd_work_group_size(WORKGROUP_SIZE, 1, 1)))
kernel void SimpleConvolution(global uint *output, global const uint *input,
                              global const float *mask, uint width, uint height, uint mask_width,
                              uint mask_height) {
  uint pixel = __builtin_amdgcn_workgroup_id_x() * WORKGROUP_SIZE + __builtin_amdgcn_workitem_id_x();
  if (pixel >= width * height) return;

  float sum = 0.0f;
  for (uint column = 0; column < mask_width; column++) {
    for (uint row = 0; row < mask_height; row++) {
      // A neighbour beyond the left or top edge wraps round to a huge coordinate.
      uint x = pixel % width + column - mask_width / 2;
      uint y = pixel / width + row - mask_height / 2;
      if (x < width && y < height)
        sum += (float)input[y * width + x] * mask[row * mask_width + column];
    }
  }
  output[pixel] = (uint)(sum + 0.5f);
}
