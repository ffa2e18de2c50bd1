from fastgeo._core.kernels cimport fg_address, fg_tables
from libc.stdint cimport uint32_t


cdef class Tables:
    cdef fg_tables c
    cdef dict sections
    cdef Py_ssize_t rows_until_ranked

    cdef int count_rows(self, Py_ssize_t rows) except -1
    cdef fg_address v6_start(self, uint32_t entry) noexcept nogil
    cdef int bounds(self, uint32_t position, fg_address *first, fg_address *last) noexcept nogil
