from fastgeo._core.kernels cimport fg_block
from libc.stdint cimport uint8_t


cdef struct Validity:
    const uint8_t *bits  # NULL if no row is null
    size_t offset


cdef class Column:
    cdef readonly size_t length
    cdef readonly bint needs_gil
    cdef readonly object cells
    cdef Validity validity
    cdef list buffers

    cdef const uint8_t *hold(self, object buffer) except? NULL
    cdef int fill(self, size_t start, fg_block *block) except -1 nogil
