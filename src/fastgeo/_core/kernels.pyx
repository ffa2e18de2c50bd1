"""Chooses the kernel that every other compiled module calls."""

import os

import numpy as np

ADDRESS = np.dtype([("high", "<u8"), ("low", "<u8")])
NONE = FG_NONE
INVALID = FG_INVALID
FIRST_POSITION = FG_FIRST_POSITION

cdef const fg_kernel *found[FG_MAX_KERNELS]
cdef size_t found_count = fg_find_kernels(found)


def available():
    return [found[number].name.decode() for number in range(found_count)]


def current():
    return kernel.name.decode()


def use(name):
    global kernel
    if name not in available():
        raise ValueError(f"FASTGEO_KERNEL is {name!r}, but this CPU runs only {', '.join(available())}")
    kernel = found[<size_t>available().index(name)]


use(os.environ.get("FASTGEO_KERNEL") or available()[0])
