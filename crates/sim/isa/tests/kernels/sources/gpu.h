// What the test kernels need of a GPU language, in plain C.
#pragma once

typedef __INT8_TYPE__ i8;
typedef __UINT8_TYPE__ u8;
typedef __INT16_TYPE__ i16;
typedef __UINT16_TYPE__ u16;
typedef __INT32_TYPE__ i32;
typedef __UINT32_TYPE__ u32;
typedef __INT64_TYPE__ i64;
typedef __UINT64_TYPE__ u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define VECTOR(type, length) type __attribute__((ext_vector_type(length)))

#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define GROUP_ID __builtin_amdgcn_workgroup_id_x()
// The size comes from the dispatch packet, which is there in every code object version.
#define GROUP_SIZE ((__attribute__((address_space(4))) u16 *)__builtin_amdgcn_dispatch_ptr())[2]
#define GLOBAL_ID (GROUP_ID * GROUP_SIZE + LOCAL_ID)
