#include "parse_scalar.h"

FG_INLINE uint32_t count_at_most_32(const uint32_t *keys, uint32_t key) {
    uint32_t count = 0;
    for (int index = 0; index < FG_SCAN_WIDTH; index++) count += keys[index] <= key;
    return count;
}

FG_INLINE uint32_t count_at_most_64(const uint64_t *keys, uint64_t key) {
    uint32_t count = 0;
    for (int index = 0; index < FG_TREE_WIDTH; index++) count += keys[index] <= key;
    return count;
}

#define KERNEL portable
#define try_v4 parse_v4_scalar
#define try_v6 parse_v6_scalar
#include "kernel.h"
