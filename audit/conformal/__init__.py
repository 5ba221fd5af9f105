"""The rank rule, the correction methods and their replay, on plain arrays."""
