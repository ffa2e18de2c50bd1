/* Bare addresses, a byte at a time: what Python's ipaddress accepts, less the zone. */
#include "fastgeo.h"

/* A hex digit's value; 0x80 for any other byte. */
extern uint8_t fg_hex_values[256];

FG_INLINE int parse_v4_scalar(const uint8_t *text, size_t length, uint32_t *address) {
    const uint8_t *end = text + length;
    uint32_t octets = 0;
    for (int index = 0; index < 4; index++) {
        if (index && (text == end || *text++ != '.')) return 0;
        if (text == end || (uint8_t)(*text - '0') > 9) return 0;
        uint32_t octet = *text++ - '0';
        /* A zero ends the octet: 010 is octal to some programs. */
        while (octet && text < end && (uint8_t)(*text - '0') <= 9) {
            octet = octet * 10 + (*text++ - '0');
            if (octet > 255) return 0;
        }
        octets = octets << 8 | octet;
    }
    *address = octets;
    return text == end;
}

FG_INLINE int parse_v6_scalar(const uint8_t *text, size_t length, fg_address *address) {
    const uint8_t *end = text + length;
    uint16_t groups[8];
    int count = 0, gap = -1;
    if (length < 2) return 0;
    if (text[0] == ':' && text[1] == ':') {
        gap = 0;
        text += 2;
    }
    while (text < end) {
        const uint8_t *group = text;
        uint32_t value = 0;
        while (text < end && text - group < 4 && fg_hex_values[*text] < 16)
            value = value << 4 | fg_hex_values[*text++];
        if (text == group || count == 8) return 0;
        if (text < end && *text == '.') {
            if (count > 6 || (!count && gap < 0)) return 0;
            if (!parse_v4_scalar(group, end - group, &value)) return 0;
            groups[count++] = (uint16_t)(value >> 16);
            text = end;
        }
        groups[count++] = (uint16_t)value;
        if (text == end) break;
        if (*text++ != ':' || text == end) return 0;
        if (*text == ':') {
            if (gap >= 0) return 0;
            gap = count;
            text++;
        }
    }
    if ((gap < 0) != (count == 8)) return 0;
    uint64_t halves[2] = {0, 0};
    for (int index = 0; index < count; index++) {
        int slot = index < gap ? index : index + 8 - count;
        halves[slot >> 2] |= (uint64_t)groups[index] << (48 - 16 * (slot & 3));
    }
    address->high = halves[0];
    address->low = halves[1];
    return 1;
}
