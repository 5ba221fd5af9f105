"""Adaptive conformal inference (Gibbs and Candès 2021): cqr at a level that follows the misses.

The update of the level is `aci_update` in conformal/aci.py, since `--aci` steers other methods too.
"""

from ..aci import DEFAULT_STEP
from .base import BandMethod


class Aci(BandMethod):
    name = "aci"
    does = "Moves both bounds by a margin whose level rises after misses and falls after hits."
    guarantees = "The long-run miss rate meets the target, except while the margin is capped."
    assumes = "Nothing about the errors. It promises nothing for a given week or hour."
    step = DEFAULT_STEP


METHOD = Aci()
