"""The names of the moments' columns in result files."""


def column(filter: int, order: int) -> str:
    """The name of a moment's column. Filters and orders count from 1."""
    return f"c{filter}_{order}"


def columns(filters: int, order: int) -> list[str]:
    """Every moment's column, in the order of flattened (filters, order) moments."""
    return [column(a + 1, n + 1) for a in range(filters) for n in range(order)]
