from ...legacy.old_loader import Loader, Outcome  # COMPAT: the whole file

__all__ = ["Loader", "Outcome"]
