"""A simulated utility's year, to try the product on."""

SOURCE_PREFIX = "simulated demo: "


def is_simulated(source: str) -> bool:
    """Whether a load, by its source's name, is the demo's."""
    return source.startswith(SOURCE_PREFIX)
