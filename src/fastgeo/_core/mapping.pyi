from mmap import mmap

class GuardedMap:
    """The map's bytes, which turn to zeros, instead of killing the process, if its file shrinks."""

    def __init__(self, mapped: mmap) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
