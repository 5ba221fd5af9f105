import numpy as np
import pandas as pd
from logs import only

from covaudit.metrics.definitions import ROW_METRICS


def daily_log(actual, **columns):
    days = pd.date_range("2024", periods=len(actual))
    band = {"lower": -1.0, "upper": 1.0, "level": 0.9}
    return pd.DataFrame({"target_time": days, "actual": actual, **band, **columns})


def test_every_row_metric_is_given_before_and_after(sqlite_audit):
    sqlite_audit.ingest(daily_log([3.0] * 19, point=0.5))
    figures, raw = only(sqlite_audit.recalibrate("cqr")), only(sqlite_audit.coverage())
    assert [figures[f"{name}_before"] for name in ROW_METRICS] == [raw[n] for n in ROW_METRICS]
    # Nine rows of warm-up keep their band and miss by 2. The other ten get [−3, 3] and hit.
    assert figures.picp_after == 10 / 19
    assert figures.mpiw_after == (9 * 2 + 10 * 6) / 19
    assert round(figures.interval_score_after, 9) == round((9 * 42 + 10 * 6) / 19, 9)


def test_a_band_that_became_infinite_has_no_mean_width(sqlite_audit):
    sqlite_audit.ingest(daily_log(np.arange(40.0)))
    figures = only(sqlite_audit.recalibrate("aci", uncapped=True))
    assert (figures.mpiw_before, figures.mpiw_after, figures.interval_score_after) == (
        2,
        None,
        None,
    )


def test_figures_do_not_depend_on_which_tracks_are_added_up_together(sqlite_audit):
    logs = [daily_log(np.arange(n) % 4.0, series=f"site {n}") for n in (5, 30, 50)]
    sqlite_audit.ingest(pd.concat(logs))
    together = sqlite_audit.recalibrate("cqr")
    apart = [sqlite_audit.trials("cqr", where={"series": name})[0] for name in together.series]
    pd.testing.assert_frame_equal(pd.DataFrame([trial.summary() for trial in apart]), together)
    assert together.n.tolist() == [5, 30, 50]
