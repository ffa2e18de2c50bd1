from fastgeo._core.kernels cimport FG_INVALID, FG_NONE, FG_V4, fg_address
from libc.stdint cimport uint64_t


cdef int parse_object(object value, fg_address *address) except -1


cdef inline int parse_float(double value, fg_address *address) noexcept nogil:
    address.high = address.low = 0
    if value != value:
        return FG_NONE
    if not 0 <= value <= 4294967295.0:
        return FG_INVALID
    address.low = <uint64_t>value
    return FG_V4 if address.low == value else FG_INVALID
