/* Vectors of AArch64. */
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define VECTOR_FUSES 1

#include "kernels/vector/types.h"

#include "kernels/vector/four_words.h"

#include <arm_neon.h>

INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}
INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c) {
    return vfmaq_f64(c, a, b);
}
INLINE vf32 sqrt_f32(vf32 x) {
    return vsqrtq_f32(x);
}
INLINE vf64 sqrt_f64(vf64 x) {
    return vsqrtq_f64(x);
}
INLINE vf32 greater_f32(vf32 a, vf32 b) {
    return vmaxq_f32(a, b);
}
INLINE vf64 greater_f64(vf64 a, vf64 b) {
    return vmaxq_f64(a, b);
}
INLINE vf32 lesser_f32(vf32 a, vf32 b) {
    return vminq_f32(a, b);
}
INLINE vf64 lesser_f64(vf64 a, vf64 b) {
    return vminq_f64(a, b);
}
INLINE vf32 trunc_f32(vf32 x) {
    return vrndq_f32(x);
}
INLINE vf64 trunc_f64(vf64 x) {
    return vrndq_f64(x);
}
INLINE bool any(vu32 x) {
    return vmaxvq_u32(x) != 0;
}
INLINE vu32 widen_u8(vbyte x) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8((uint32_t)x))));
}
INLINE vu32 widen_u16(vhalf x) {
    return vmovl_u16(x);
}
INLINE vhalf narrow_u16(vu32 x) {
    return vmovn_u32(x);
}
INLINE vf32 widen_f16(vhalf x) {
    return vcvt_f32_f16(vreinterpret_f16_u16(x));
}
INLINE vhalf narrow_f16(vf32 x) {
    return vreinterpret_u16_f16(vcvt_f16_f32(x));
}
