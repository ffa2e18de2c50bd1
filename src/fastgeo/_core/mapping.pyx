"""Owns a memory map, and guards it against its file being truncated."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer


cdef extern from "guard.h":
    ctypedef struct fg_guard:
        char *start

    fg_guard *fg_guard_map(const void *start, size_t length)


@cython.no_gc
cdef class GuardedMap:
    cdef Py_buffer view
    cdef fg_guard *guard

    def __cinit__(self, mapped):
        PyObject_GetBuffer(mapped, &self.view, PyBUF_SIMPLE)
        self.guard = fg_guard_map(self.view.buf, self.view.len)
        if self.guard == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.guard != NULL:
            self.guard.start = NULL
        PyBuffer_Release(&self.view)

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.view.buf, self.view.len, self.view.readonly, flags)
