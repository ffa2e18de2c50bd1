/* From addresses to the entries that hold them. Included by kernel.h.
 *
 * Each search works on many addresses a step at a time, so their cache misses overlap.
 * A single lookup is the same code with a count of one. */

/* Far enough ahead to cover a read from memory, at about 2 ns a row. */
enum { PREFETCH_ROWS = 48 };

FG_INLINE void bisect_v4(const fg_tables *tables, const uint32_t *addresses, size_t count, uint32_t *entries) {
    const uint32_t *starts = tables->v4_starts;
    memset(entries, 0, count * sizeof *entries);
    for (uint32_t width = tables->v4_count; width > 1; width -= width / 2) {
        uint32_t half = width / 2;
        for (size_t row = 0; row < count; row++)
            entries[row] += half & (0 - (uint32_t)(starts[entries[row] + half] <= addresses[row]));
    }
}

/* An address's entry is the number of starts at or below it, less one. Starts on a /24 are
 * counted by one node; the rest by a running total, and by a bitmap if the /24 itself is split.
 *
 * With starts 0.0.0.0, 0.0.1.0, 0.0.1.64 and 0.0.3.0, node 0 has aligned = 0b1011 and
 * split = 0b10. For 0.0.1.70, two aligned starts lie in /24s 0 and 1, no split /24 comes
 * earlier, and its own bitmap has one bit at or below 70: entry 2 + 0 + 1 - 1 = 2. */
FG_INLINE void rank_v4(const fg_tables *tables, const uint32_t *addresses, size_t count, uint32_t *entries) {
    const fg_rank_node *nodes = tables->rank_nodes;
    const uint32_t *totals = tables->split_totals;
    uint32_t last_split = tables->split_count;
    struct { uint32_t row, split; } inside[FG_BLOCK];
    size_t inside_count = 0;

    for (size_t row = 0; row < FG_MIN(count, PREFETCH_ROWS); row++) fg_prefetch(&nodes[addresses[row] >> 13]);
    for (size_t row = 0; row < count; row++) {
        if (row + PREFETCH_ROWS < count) fg_prefetch(&nodes[addresses[row + PREFETCH_ROWS] >> 13]);
        const fg_rank_node *node = &nodes[addresses[row] >> 13];
        uint32_t later = ~addresses[row] >> 8 & 31;
        uint32_t splits = node->split << later;
        uint32_t split = node->split_before + fg_popcount(splits << 1);
        split = FG_MIN(split, last_split);
        entries[row] = node->aligned_before + fg_popcount(node->aligned << later) + totals[split] - 1;
        inside[inside_count].row = (uint32_t)row;
        inside[inside_count].split = split;
        inside_count += splits >> 31;
    }
    for (size_t index = 0; index < inside_count; index++) fg_prefetch(tables->split_bits + 4 * inside[index].split);
    for (size_t index = 0; index < inside_count; index++) {
        const uint64_t *bits = tables->split_bits + 4 * inside[index].split;
        uint32_t row = inside[index].row, host = addresses[row] & 255;
        uint32_t passed = fg_popcount(bits[host / 64] << (~host & 63));
        for (uint32_t word = 0; word < 3; word++) passed += fg_popcount(bits[word]) & (0 - (uint32_t)(word < host / 64));
        entries[row] += passed;
    }
}

FG_INLINE void search_v4(const fg_tables *tables, const uint32_t *addresses, size_t count, uint32_t *positions) {
    uint32_t last = tables->v4_count - 1;
    if (tables->rank_nodes)
        rank_v4(tables, addresses, count, positions);
    else
        bisect_v4(tables, addresses, count, positions);
    for (size_t row = 0; row < count; row++) positions[row] = FG_MIN(positions[row], last) + FG_FIRST_POSITION;
}

/* The tree compares high halves only, so it lands on the last entry that starts in the
 * address's /64. If a finer start in that /64 lies above the address, step back before it. */
FG_INLINE void refine_v6(const fg_tables *tables, const fg_address *addresses, size_t count, uint32_t *entries) {
    const fg_address *starts = tables->fine_starts;
    uint16_t rows[FG_BLOCK];
    uint32_t above[FG_BLOCK];
    size_t tied = 0;
    for (size_t row = 0; row < count; row++) {
        rows[tied] = (uint16_t)row;
        above[tied] = 0;
        tied += tables->levels[0][entries[row]] == addresses[row].high;
    }
    if (!tied) return;
    for (uint32_t width = tables->fine_count; width > 1; width -= width / 2) {
        uint32_t half = width / 2;
        for (size_t index = 0; index < tied; index++)
            above[index] += half & ((uint32_t)fg_less(addresses[rows[index]], starts[above[index] + half - 1]) - 1);
    }
    for (size_t index = 0; index < tied; index++) {
        fg_address address = addresses[rows[index]], start = starts[above[index]];
        if (start.high == address.high && start.low > address.low)
            entries[rows[index]] = FG_MIN(tables->fine_entries[above[index]] - 1, tables->v6_count - 1);
    }
}

/* Each level holds every eighth key of the one below, so a node is one cache line. */
FG_INLINE void search_v6(const fg_tables *tables, const fg_address *addresses, size_t count, uint32_t *positions) {
    memset(positions, 0, count * sizeof *positions);
    for (uint32_t level = tables->level_count; level--;) {
        const uint64_t *keys = tables->levels[level];
        const uint64_t *below = tables->levels[level ? level - 1 : 0];
        size_t stride = level ? FG_TREE_WIDTH : 1;
        uint32_t last = tables->level_counts[level] - 1;
        for (size_t row = 0; row < count; row++) {
            uint32_t first = positions[row] * FG_TREE_WIDTH;
            uint32_t child = first + count_at_most(keys + first, addresses[row].high) - 1;
            positions[row] = child = FG_MIN(child, last);
            fg_prefetch(below + child * stride);
        }
    }
    if (tables->fine_count) refine_v6(tables, addresses, count, positions);
    uint32_t first_position = FG_FIRST_POSITION + tables->v4_count;
    for (size_t row = 0; row < count; row++) positions[row] += first_position;
}

static uint32_t search_one(const fg_tables *tables, int family, fg_address address) {
    uint32_t position = family, v4 = (uint32_t)address.low;
    if (family == FG_V4) search_v4(tables, &v4, 1, &position);
    if (family == FG_V6) search_v6(tables, &address, 1, &position);
    return position;
}

static void search_block(const fg_tables *tables, const fg_block *block, uint32_t *positions) {
    size_t count = block->count;
    if (block->irregular_count < count) search_v4(tables, block->v4, count, positions);
    if (!block->irregular_count) return;
    for (size_t row = 0; row < count; row++) {
        uint32_t family = block->families[row], keep = 0 - (uint32_t)(family == FG_V4);
        positions[row] = (positions[row] & keep) | (family & ~keep);
    }
    uint32_t v6_positions[FG_BLOCK];
    search_v6(tables, block->v6, block->v6_count, v6_positions);
    for (size_t index = 0; index < block->v6_count; index++) positions[block->v6_rows[index]] = v6_positions[index];
}
