def parse(value: object) -> tuple[int, int]:
    """The family (4, 6, NONE or INVALID) and the address as a number."""
