from cpython.object cimport PyObject
from fastgeo._core.kernels cimport fg_address
from fastgeo._core.search cimport Tables
from libc.stdint cimport uint8_t, uint16_t, uint32_t


cdef struct Codes:
    # Unsigned integers of 1, 2 or 4 bytes; never empty.
    const void *data
    uint32_t last
    int width


cdef struct Hit:
    uint32_t position
    uint32_t record
    fg_address address


cdef Codes codes_in(object array) except *


cdef inline uint32_t code_at(Codes codes, uint32_t index) noexcept nogil:
    index = min(index, codes.last)
    if codes.width == 4:
        return (<const uint32_t *>codes.data)[index]
    if codes.width == 2:
        return (<const uint16_t *>codes.data)[index]
    return (<const uint8_t *>codes.data)[index]


cdef class Field:
    cdef readonly str name
    cdef readonly str type

    cdef void prefetch(self, const Hit *hit) noexcept
    cdef object value(self, const Hit *hit)


cdef class StoredField(Field):
    cdef readonly object codes
    cdef readonly object values
    cdef readonly object offsets
    cdef readonly uint32_t value_count
    cdef readonly dict cache
    cdef Codes c_codes
    cdef const uint8_t *c_values
    cdef const uint32_t *c_offsets
    cdef size_t value_bytes
    cdef int c_type
    cdef PyObject **made

    cdef size_t locate(self, uint32_t index, const char **text) noexcept nogil
    cdef object make(self, uint32_t index)
    cdef object shared(self, uint32_t index)


cdef class RangeField(Field):
    cdef Tables tables
    cdef readonly bint is_network
    cdef bint is_end

    cdef int describe(self, const Hit *hit, fg_address *address, int *prefix) noexcept nogil
