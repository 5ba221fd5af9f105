"""Every action on one store."""

from .access import AccessActions
from .alerts import AlertActions
from .checks import CheckActions
from .corrections import CorrectionActions
from .exceptions import ExceptionActions
from .exclusions import ExclusionActions
from .figures import FigureActions
from .loads import LoadActions
from .outlook import OutlookActions
from .plans import PlanActions
from .reach import ReachActions
from .recalibration import RecalibrationActions
from .reports import ReportActions
from .reviews import ReviewActions
from .series import SeriesActions
from .sources import SourceActions
from .tracks import TrackActions
from .upkeep import UpkeepActions
from .views import ViewActions


class Audit(
    ReportActions,
    CorrectionActions,
    RecalibrationActions,
    AlertActions,
    CheckActions,
    PlanActions,
    AccessActions,
    UpkeepActions,
    TrackActions,
    SourceActions,
    SeriesActions,
    ExceptionActions,
    ExclusionActions,
    ReachActions,
    OutlookActions,
    ReviewActions,
    ViewActions,
    FigureActions,
    LoadActions,
):
    """What `covaudit.open` returns. Tables come back with the columns that the commands print."""
