"""Picks addresses out of free text. It decides where one may start and end; the kernel decides if it is one."""

from fastgeo._core.kernels cimport FG_V4, fg_address, fg_unmap, kernel
from fastgeo._core.scan cimport byte_before
from libc.stdint cimport uint32_t


cdef inline bint is_word(uint8_t byte) noexcept nogil:
    return is_digit(byte) or is_letter(byte)


cdef inline bint is_hex(uint8_t byte) noexcept nogil:
    return is_digit(byte) or <uint8_t>((byte | 32) - 97) < 6


cdef inline bint continues_name(Cursor line, Cursor start) noexcept nogil:
    """As the numbers do in v1.2.3.4, Chrome/120.0.0.0, libc-2.3.4.5 and rv:1.9.2.3."""
    if start == line:
        return False
    if is_word(byte_before(start)):
        return True
    if byte_before(start) in b"./-_":
        return start - line > 1 and is_word(byte_before(start - 1))
    return (
        follows(line, start, b"rv:")
        or follows(line, start, b"ersion ")
        or follows(line, start, b"ersion=")
        or follows(line, start, b"ersion: ")
    )


cdef inline bint name_goes_on(Cursor stop, Cursor end) noexcept nogil:
    """As it does in 1.2.3.4a, 1.2.3.4.example.net and 1.2.3.4-beta."""
    if stop == end or stop[0] == b" ":
        return False
    return is_word(stop[0]) or fits(stop, end, b".0") or fits(stop, end, b".@") or fits(stop, end, b"-@")


cdef inline bint v4_at(Cursor start, Cursor end, Match *match) noexcept nogil:
    cdef Cursor stop = start, limit = start + min(end - start, 16)
    cdef uint32_t number = 0
    while stop < limit and (is_digit(stop[0]) | (stop[0] == b".")):
        stop += 1
    while stop > start and byte_before(stop) == b".":
        stop -= 1
    if stop - start < 7 or name_goes_on(stop, end) or not kernel.parse_v4(start, stop - start, &number):
        return False
    match[0] = Match(start, stop, Found(FG_V4, fg_address(0, number)))
    return True


cdef bint take_v6(Cursor start, Cursor stop, Match *match) noexcept nogil:
    """Without a digit it is a name, such as DB::add; eight pairs of digits are a hardware address."""
    cdef fg_address address
    cdef Cursor place = start
    if stop - start < 3 or not kernel.parse_v6(start, stop - start, &address):
        return False
    while place < stop and not is_digit(place[0]):
        place += 1
    if place == stop:
        return False
    if stop - start == 23 and not (address.high | address.low) & 0xff00ff00ff00ff00ULL and start[2] == b":":
        return False
    match.found.family = fg_unmap(&address)
    match.start, match.end, match.found.address = start, stop, address
    return True


cdef bint drop_port(Match *match) noexcept nogil:
    """Reads the last group of a bare IPv6 address as a port, if what is left is an address."""
    cdef Cursor stop = match.end
    while stop > match.start and is_digit(byte_before(stop)):
        stop -= 1
    return 0 < match.end - stop <= 5 and follows(match.start, stop, b":") and take_v6(match.start, stop - 1, match)


cdef inline Cursor end_of_groups(Cursor start, Cursor end) noexcept nogil:
    while start < end and (is_hex(start[0]) or start[0] in b":."):
        start += 1
    return start


cdef bint v6_between(Cursor start, Cursor stop, Cursor end, Match *match) noexcept nogil:
    while stop > start and byte_before(stop) == b".":
        stop -= 1
    if stop - start < 3 or name_goes_on(stop, end):
        return False
    if take_v6(start, stop, match):
        return True
    if byte_before(stop) == b":":
        stop -= 1
        if take_v6(start, stop, match):
            return True
    match.start, match.end = start, stop
    return drop_port(match)


cdef bint address_at(Cursor line, Cursor start, Cursor end, Match *match) noexcept nogil:
    """An address right at `start`, or in a bracket there. After a failure, `match` holds nothing of use."""
    if start < end and start[0] == b"[":
        start += 1
    if continues_name(line, start):
        return False
    return v4_at(start, end, match) or v6_between(start, end_of_groups(start, end), end, match)


cdef bint next_address(Cursor line, Cursor start, Cursor end, Match *match) noexcept nogil:
    cdef Cursor groups_end = start
    while start < end:
        if (is_hex(start[0]) or start[0] == b":") and not continues_name(line, start):
            if v4_at(start, end, match):
                return True
            # Once for each run of groups, or the tail of a key's fingerprint would pass.
            if start >= groups_end and (start[0] != b":" or fits(start, end, b"::")):
                groups_end = end_of_groups(start, end)
                if v6_between(start, groups_end, end, match):
                    return True
        if not is_word(start[0]):
            start += 1
            continue
        while start < end and is_word(start[0]):
            start += 1
    return False
