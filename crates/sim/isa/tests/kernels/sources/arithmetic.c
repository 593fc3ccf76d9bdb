// Expressions that the host and the GPU must evaluate to the same bits.
//
// For the GPU each case is a kernel that turns three words per work-item into one. For the host
// this is a program that reads such words from the file it is given, and prints each case's name
// and results on a line.
#include "gpu.h"

#define AS(type, bits) ({ u64 bits_ = (bits); type as_; __builtin_memcpy(&as_, &bits_, sizeof as_); as_; })
#define BITS(value) ({ __auto_type value_ = (value); u64 bits_ = 0; __builtin_memcpy(&bits_, &value_, sizeof value_); bits_; })
// NaNs differ in sign and payload between machines.
#define NUMBER(value) ({ __auto_type number_ = (value); number_ != number_ ? 0xbad : BITS(number_); })
#define MIN(a, b) __builtin_elementwise_min(a, b)
#define MAX(a, b) __builtin_elementwise_max(a, b)
#define TO(type, vector) __builtin_convertvector(vector, type)

#define FUNCTION(name, type, expression)                                 \
  static inline u64 name##_of(const u64 *in) {                           \
    type a = AS(type, in[0]), b = AS(type, in[1]), c = AS(type, in[2]); \
    return expression;                                                   \
  }

#if !defined(__AMDGCN__)
int printf(const char *, ...), open(const char *, int, ...);
long read(int, void *, unsigned long);
static struct { const char *name; u64 (*function)(const u64 *); } cases[500];
static int count;
#define CASE(name, type, expression)                          \
  FUNCTION(name, type, expression)                            \
  __attribute__((constructor)) static void add_##name(void) { \
    cases[count++] = (__typeof__(cases[0])){#name, name##_of}; \
  }
int main(int argc, char **argv) {
  static u64 in[1 << 16];
  long words = read(open(argv[1], 0), in, sizeof in) / 8;
  for (int n = 0; n < count; n++) {
    printf("%s", cases[n].name);
    for (long i = 0; i < words; i += 3) printf(" %lx", cases[n].function(in + i));
    printf("\n");
  }
}
#elif defined(UNIFORM)
// Inputs that a whole wave shares make the compiler choose scalar instructions.
#define CASE(name, type, expression) \
  FUNCTION(name, type, expression)   \
  KERNEL name(const u64 *restrict in, u64 *restrict out) { out[GROUP_ID] = name##_of(in + 3 * GROUP_ID); }
#else
#define CASE(name, type, expression) \
  FUNCTION(name, type, expression)   \
  KERNEL name(const u64 *restrict in, u64 *restrict out) { out[GLOBAL_ID] = name##_of(in + 3 * GLOBAL_ID); }
#endif

#define INTEGER(t, bits)                                                                              \
  CASE(add_##t, t, (t)((t)(a + b - c) ^ (t)(a + b + c) ^ (t)(77 - a)))                                \
  CASE(multiply_##t, t, (t)(a * b + c) ^ (t)(a * 1000))                                               \
  CASE(divide_##t, t, b == 0 || b == (t)-1 ? 0 : (t)(a / b) ^ (t)(c % b) ^ (t)(a / 7))                \
  CASE(shift_##t, t, (t)((u64)a << (b & (bits - 1))) ^ (t)(a >> (c & (bits - 1))))                    \
  CASE(logic_##t, t, (t)(((a & b) | (~a & c)) + ~(a ^ b) + (a | b | c) + (a | ~c) + ~(b & c)))        \
  CASE(order_##t, t, (t)MIN(MIN(a, b), c) + 3 * (t)MAX(MAX(a, b), c) + 5 * MIN(MAX(a, (t)3), (t)99)) \
  CASE(compare_##t, t, (a < b) | (a <= c) << 1 | (b == c) << 2 | (a != b) << 3 | (c > 100) << 4)      \
  CASE(field_##t, t, (a >> 3 & 15) + (i8)(b >> 4) + ((i64)((u64)c << 57) >> 59))                      \
  CASE(overflow_##t, t, __builtin_add_overflow(a, b, &c) + 2 * __builtin_sub_overflow(a, b, &c))      \
  CASE(to_float_##t, t, BITS((f32)a) ^ BITS((f64)b))
INTEGER(i8, 8) INTEGER(u8, 8) INTEGER(i16, 16) INTEGER(u16, 16)
INTEGER(i32, 32) INTEGER(u32, 32) INTEGER(i64, 64) INTEGER(u64, 64)

CASE(multiply_high, u64, (u64)((unsigned __int128)a * b >> 64) ^ (u64)((__int128)(i64)a * (i64)c >> 64))
CASE(multiply_wide, i32, (i64)a * b + c)
CASE(multiply_24, i32, (u64)(a & 0xffffff) * (b & 0xffffff) ^ (i64)(a >> 8) * (c >> 8))
CASE(count_32, u32, __builtin_popcount(a) + 64 * __builtin_clzg(b, 32) + 4096 * __builtin_ctzg(c, 32))
CASE(count_64, u64, __builtin_popcountl(a) + 128 * __builtin_clzg(b, 64) + 16384 * __builtin_ctzg(c, 64))
CASE(reorder, u32, __builtin_bswap32(a) + __builtin_bitreverse32(b) + __builtin_rotateright32(c, a))
CASE(absolute, i32, (u32)(a < 0 ? -a : a) + ((u32)b > (u32)c ? b - c : c - b))
CASE(saturate_i32, i32, __builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(a, c))
CASE(saturate_u32, u32, __builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(a, c))

#define PACKED(t, length, bits)                                                                     \
  typedef VECTOR(t, length) t##xn;                                                                  \
  CASE(packed_##t, t##xn, BITS((a * b + c.yxyx.HALF) ^ (a - c) ^ (a >> (b & (bits - 1))) ^ (c << 3))) \
  CASE(packed_order_##t, t##xn, BITS(MIN(a, b) ^ MAX(a, c)))                                        \
  CASE(packed_saturate_##t, t##xn, BITS(__builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(a, c)))
#define HALF xy
PACKED(i16, 2, 16) PACKED(u16, 2, 16)
#undef HALF
#define HALF xyzw
PACKED(i8, 4, 8) PACKED(u8, 4, 8)

#define EACH(function, ...) __builtin_elementwise_##function(__VA_ARGS__)
#define FLOAT(t)                                                                                  \
  CASE(add_##t, t, NUMBER((t)((t)(a + b) - EACH(abs, c))))                                        \
  CASE(multiply_##t, t, NUMBER((t)((t)(-a * b) * (t)0.5)))                                        \
  CASE(order_##t, t, a != a || b != b || a == b ? 0 : BITS((t)MIN(a, b)) - BITS((t)MAX(a, b)))    \
  CASE(clamp_##t, t, a != a || a == 0 ? 0 : BITS((t)MIN(MAX(a, (t)0), (t)1)))                     \
  CASE(compare_##t, t, (a < b) | !(a <= c) << 1 | (b == c) << 2 | __builtin_isunordered(a, c) << 3) \
  CASE(classify_##t, t, __builtin_isfpclass(a, 0x93) + 2 * __builtin_isfpclass(a, 0x14c) + 4 * __builtin_isinf(b)) \
  CASE(floor_##t, t, NUMBER(EACH(floor, a)) ^ NUMBER(EACH(ceil, b)))                              \
  CASE(round_##t, t, NUMBER(EACH(trunc, a)) ^ NUMBER(EACH(rint, b)))                              \
  CASE(to_integer_##t, t, a > -6e4 && a < 6e4 ? (i32)a + (u32)EACH(abs, a) : (f64)a > -9e18 && (f64)a < 9e18 ? (i64)a : 0) \
  CASE(resize_##t, t, NUMBER((f32)a) ^ NUMBER((f64)b) ^ NUMBER((f16)(f32)c))
FLOAT(f16) FLOAT(f32) FLOAT(f64)

#define EXACT(t, suffix)                                                            \
  CASE(divide_##t, t, NUMBER(a / b))                                                \
  CASE(fma_##t, t, NUMBER(__builtin_fma##suffix(a, b, c)))                          \
  CASE(sqrt_##t, t, NUMBER(__builtin_sqrt##suffix(a)))                              \
  CASE(ldexp_##t, t, NUMBER(__builtin_ldexp##suffix(a, (i16)in[1] >> 5)))           \
  CASE(frexp_##t, t, ({ int n; t m = __builtin_frexp##suffix(a, &n); __builtin_isfinite(a) ? BITS(m) + n : 0; }))
EXACT(f32, f) EXACT(f64, )

typedef VECTOR(f16, 2) f16x2;
typedef VECTOR(f32, 2) f32x2;
CASE(packed_f16, f16x2, ({ f16x2 p = a * b.yx, r = p - c.xx; NUMBER(r.x) ^ NUMBER(r.y) << 32; }))
CASE(packed_f32, f32x2, ({ f32x2 r = EACH(fma, a.yx, -b, c * 2 + (f32x2){1, 0}); NUMBER(r.x) ^ NUMBER(r.y) << 32; }))
CASE(mixed, f16x2, NUMBER(__builtin_fmaf(a.y, -__builtin_fabsf(b.x), AS(f32, in[2]))))

CASE(loop, u32, ({ u32 steps = 0; for (a %= 50; a > 1; steps++) a = a % 2 ? 3 * a + 1 : a / 2; steps; }))
typedef VECTOR(u32, 16) u32x16;
CASE(indexed_registers, u32, ({ u32x16 v = b; v.odd = c; v[a % 16] = a; v[b % 16] + v[c % 16]; }))
CASE(local_array, u64, ({
  u16 table[90];
  for (int n = 0; n < 90; n++) table[n] = a >> n % 50;
  ((u8 *)table)[b % 180] = c;
  table[b % 180 / 2] + (i8)table[c % 90];
}))

__attribute__((noinline)) static u32 descend(u32 depth, u32 *parent) {
  u32 mine = *parent * 31 + depth;
  return depth == 0 ? mine : descend(depth - 1, &mine) ^ mine;
}
CASE(recursion, u32, descend(a % 6, &b))
