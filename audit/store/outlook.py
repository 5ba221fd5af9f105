"""What `check` keeps for the outlook: the fitted models, and which days it has announced."""

from dataclasses import dataclass
from typing import Any

from .records import Records


@dataclass(frozen=True)
class SavedModel:
    """A cache: fitting the log again gives the same model."""

    key: str  # of the track, the day of the fit and whatever else it rests on
    track_id: int
    fitted_on: int
    seq: int
    content: list[Any]


@dataclass(frozen=True)
class Announced:
    track_id: int
    days: list[str]


models = Records("outlook_models", SavedModel)
announced = Records("outlook_announced", Announced)
