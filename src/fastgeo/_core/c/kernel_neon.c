#if defined(__aarch64__)
#include <arm_neon.h>

#include "parse_scalar.h"
#include "quad_shapes.h"

FG_INLINE int parse_v4_neon(const uint8_t *text, size_t length, uint32_t *address) {
    uint64_t head, tail;
    fg_quad_load(text, length, &head, &tail);
    uint8x16_t bytes = vcombine_u8(vcreate_u8(head), vcreate_u8(tail));
    uint8x16_t digits = vsubq_u8(bytes, vdupq_n_u8('0'));
    uint8x16_t dots = vceqq_u8(bytes, vdupq_n_u8('.'));
    uint8x16_t strays = vbicq_u8(vcgtq_u8(digits, vdupq_n_u8(9)), dots);
    uint8x16_t dot_bits = vandq_u8(dots, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
    uint32_t key = fg_quad_key(vaddv_u8(vget_low_u8(dot_bits)) | vaddv_u8(vget_high_u8(dot_bits)) << 8, length);
    const fg_quad_shape *shape = &fg_quad_shapes[fg_quad_slots[fg_quad_slot(key)]];

    uint8x16_t places = vqtbl1q_u8(digits, vld1q_u8(shape->shuffle));
    uint8x16_t weights = vreinterpretq_u8_u32(vdupq_n_u32(0x00010a64));
    uint32x4_t octets = vpaddlq_u16(
        vpaddq_u16(vmull_u8(vget_low_u8(places), vget_low_u8(weights)), vmull_high_u8(places, weights)));
    uint32x4_t wrong = vorrq_u32(vcgtq_u32(octets, vdupq_n_u32(255)), vcltq_u32(octets, vld1q_u32(shape->least)));
    *address = vget_lane_u32(vreinterpret_u32_u8(vqtbl1_u8(vreinterpretq_u8_u32(octets), vcreate_u8(0x0004080c))), 0);
    return !((shape->key ^ key) | vmaxvq_u32(vorrq_u32(wrong, vreinterpretq_u32_u8(strays))));
}

FG_INLINE uint32_t count_at_most_32(const uint32_t *keys, uint32_t key) {
    uint32x4_t wanted = vdupq_n_u32(key), total = vdupq_n_u32(0);
    for (int index = 0; index < FG_SCAN_WIDTH; index += 4)
        total = vsubq_u32(total, vcleq_u32(vld1q_u32(keys + index), wanted));
    return vaddvq_u32(total);
}

FG_INLINE uint32_t count_at_most_64(const uint64_t *keys, uint64_t key) {
    uint64x2_t wanted = vdupq_n_u64(key), total = vdupq_n_u64(0);
    for (int index = 0; index < FG_TREE_WIDTH; index += 2)
        total = vsubq_u64(total, vcleq_u64(vld1q_u64(keys + index), wanted));
    return (uint32_t)vaddvq_u64(total);
}

#define KERNEL neon
#define try_v4 parse_v4_neon
#define try_v6 parse_v6_scalar
#include "kernel.h"
#endif
