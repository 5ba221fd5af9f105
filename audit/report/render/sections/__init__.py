"""The sections of a report, in order. Each turns the report's content into blocks.

Verifying lays a report out again and compares bytes, so any change of wording needs a new release.
"""

from .backtests import backtests
from .conclusions import conclusions
from .headline import headline
from .identity import identity
from .method import method
from .oversight import oversight
from .policy import policy
from .reconciliation import reconciliation
from .register import register
from .restatement import restatement
from .trends import trends

SECTIONS = (
    headline,
    identity,
    conclusions,  # with a `track_page` for each of the worst tracks
    policy,
    reconciliation,
    trends,
    backtests,
    oversight,
    restatement,
    method,
    register,
)
