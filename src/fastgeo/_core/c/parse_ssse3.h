#include <immintrin.h>

#include "quad_shapes.h"

/* Has no branch, so junk and IPv6 among the rows cost no mispredictions. */
FG_INLINE int parse_v4_ssse3(const uint8_t *text, size_t length, uint32_t *address) {
    uint64_t head, tail;
    fg_quad_load(text, length, &head, &tail);
    __m128i bytes = _mm_set_epi64x((int64_t)tail, (int64_t)head);
    __m128i digits = _mm_sub_epi8(bytes, _mm_set1_epi8('0'));
    uint32_t dots = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('.')));
    uint32_t non_digits = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(128 - 10)));
    uint32_t key = fg_quad_key(dots, length);
    const fg_quad_shape *shape = &fg_quad_shapes[fg_quad_slots[fg_quad_slot(key)]];

    __m128i places = _mm_shuffle_epi8(digits, _mm_loadu_si128((const __m128i *)shape->shuffle));
    __m128i octets = _mm_madd_epi16(_mm_maddubs_epi16(places, _mm_set1_epi32(0x00010a64)), _mm_set1_epi16(1));
    __m128i wrong = _mm_or_si128(_mm_cmpgt_epi32(octets, _mm_set1_epi32(255)),
                                 _mm_cmpgt_epi32(_mm_loadu_si128((const __m128i *)shape->least), octets));
    *address = _mm_cvtsi128_si32(_mm_shuffle_epi8(octets, _mm_cvtsi32_si128(0x0004080c)));
    return !((shape->key ^ key) | (dots ^ non_digits) | _mm_movemask_epi8(wrong));
}
