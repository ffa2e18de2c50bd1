import numpy as np

ADDRESS: np.dtype[np.void]
"""A 128-bit address as `high` and `low` halves. An IPv4 address sits in `low`."""
NONE: int
INVALID: int
FIRST_POSITION: int

def available() -> list[str]:
    """The kernels that this CPU runs, fastest first."""

def current() -> str: ...
def use(name: str) -> None: ...
