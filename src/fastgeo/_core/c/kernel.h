/* Compiles the shared parser and search for one instruction set. The including file defines:
 *
 *   KERNEL           its name
 *   try_v4, try_v6   parsers that may decline a valid address, but never accept a wrong one
 *   count_at_most    how many of a tree node's keys are at most a given key
 */
#include "parse.h"
#include "search.h"

#define DEFINE_KERNEL(name) \
    const fg_kernel fg_kernel_##name = {#name, parse_v4, parse_v6, parse_text, parse_spans, search_one, search_block}
#define DEFINE_NAMED_KERNEL(name) DEFINE_KERNEL(name)

DEFINE_NAMED_KERNEL(KERNEL);
