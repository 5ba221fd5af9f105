from receivers import receiver  # noqa: F401 (a fixture)
