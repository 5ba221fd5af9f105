"""Series, tracks, forecasts, actuals, loads, exclusions, roll-ups and the event log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INT, BIG, REAL, TEXT, BOOL = sa.Integer, sa.BigInteger, sa.Double, sa.Text, sa.Boolean


def _columns(*, nullable: bool = False, **types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name, kind in types.items()]


def _create(name: str, key: str, columns: list[sa.Column[Any]], *, clustered: bool = False) -> None:
    for column in columns:
        column.autoincrement = False
    primary_key = sa.PrimaryKeyConstraint(*key.split())
    op.create_table(name, *columns, primary_key, sqlite_with_rowid=not clustered)


def _forecast_columns() -> list[sa.Column[Any]]:
    return [
        *_columns(track_id=INT, target_time=BIG),
        sa.Column("issued_at", BIG, nullable=False, server_default=sa.text("-1")),
        sa.Column("case_key", TEXT, nullable=False, server_default=""),
        *_columns(nullable=True, lower=REAL, upper=REAL, point=REAL, scale=REAL),
        *_columns(nullable=True, served_lower=REAL, served_upper=REAL, correction=TEXT),
        *_columns(nullable=True, prediction_set=TEXT, probabilities=TEXT),
        sa.Column("group_id", INT, nullable=False, server_default=sa.text("0")),
        *_columns(load_id=INT),
    ]


def _actual_columns() -> list[sa.Column[Any]]:
    return [
        *_columns(series_id=INT, target_time=BIG),
        sa.Column("case_key", TEXT, nullable=False, server_default=""),
        *_columns(version=INT),
        *_columns(nullable=True, actual=REAL, label=TEXT),
        sa.Column("known_at", BIG, nullable=False, server_default=sa.text("-1")),
        sa.Column("group_id", INT, nullable=False, server_default=sa.text("0")),
        *_columns(load_id=INT),
    ]


_VIEW = """
CREATE VIEW forecast_log AS
SELECT s.name AS series, t.model, NULLIF(t.horizon, '') AS horizon, t.kind, t.level,
       f.target_time, NULLIF(f.issued_at, -1) AS issued_at, NULLIF(f.case_key, '') AS case_key,
       f.lower, f.upper, f.point, f.served_lower, f.served_upper, f.prediction_set,
       a.actual, a.label, g.labels AS group_labels, f.load_id
FROM forecasts f
JOIN tracks t ON t.id = f.track_id
JOIN series s ON s.id = t.series_id
LEFT JOIN group_values g ON g.id = f.group_id
LEFT JOIN actuals a
  ON a.series_id = t.series_id AND a.target_time = f.target_time AND a.case_key = f.case_key
 AND a.version = (
    SELECT v.version FROM actuals v JOIN loads l ON l.id = v.load_id
    WHERE v.series_id = t.series_id AND v.target_time = f.target_time AND v.case_key = f.case_key
    ORDER BY CASE WHEN v.known_at <> -1 THEN v.known_at
                  WHEN EXISTS (SELECT 1 FROM actuals e
                               WHERE e.series_id = v.series_id AND e.target_time = v.target_time
                                 AND e.case_key = v.case_key AND e.load_id < v.load_id)
                  THEN l.loaded_at ELSE -9000000000 END DESC,
             v.load_id DESC, v.version DESC
    LIMIT 1)
"""


def upgrade() -> None:
    _create(
        "events",
        "seq",
        _columns(seq=INT, at=BIG, type=TEXT, actor=TEXT, actor_verified=BOOL, data=TEXT, hash=TEXT),
    )
    op.create_index("events_by_type", "events", ["type", "seq"])
    _create(
        "loads",
        "id",
        _columns(id=INT, seq=INT, source=TEXT, checksum=TEXT, loaded_at=BIG, actor=TEXT)
        + _columns(loaded=BIG, duplicate=BIG, rejected=BIG, replaced=sa.JSON)
        + _columns(nullable=True, undone_seq=INT),
    )
    _create(
        "rejected_rows", "load_id line", _columns(load_id=INT, line=BIG, reason=TEXT, text=TEXT)
    )
    _create(
        "repeats",
        "load_id part",
        _columns(load_id=INT, part=INT, table_name=TEXT, keys=sa.LargeBinary),
    )
    _create(
        "series",
        "id",
        _columns(id=INT, name=TEXT, live=BOOL, zone=TEXT, zone_stated=BOOL, period=TEXT)
        + _columns(period_basis=TEXT, had_bare_stamps=BOOL, has_cases=BOOL)
        + _columns(period_sample=TEXT, groups=TEXT, horizon_schemes=TEXT)
        + _columns(nullable=True, unit=TEXT, week_end=INT, last_actual=BIG),
    )
    _create(
        "tracks",
        "id",
        _columns(id=INT, series_id=INT, model=TEXT, horizon=TEXT, level=REAL, kind=TEXT)
        + _columns(nullable=True, lower_quantile=REAL, upper_quantile=REAL)
        + _columns(live=BOOL, nowcasts=BOOL, has_served=BOOL, rows=BIG)
        + _columns(first_target=BIG, last_target=BIG, step=BIG, hours=INT, weekends=BOOL),
    )
    _create("group_values", "id", _columns(id=INT, labels=TEXT))
    for name, key, columns in (
        ("forecasts", "track_id target_time issued_at case_key", _forecast_columns),
        ("actuals", "series_id target_time case_key version", _actual_columns),
    ):
        _create(name, key, columns(), clustered=True)
        undone = columns() + _columns(undone_seq=INT)
        _create(f"undone_{name}", f"{key} undone_seq", undone, clustered=True)
    _create(
        "exclusions",
        "id",
        _columns(id=INT, seq=INT, scope=sa.JSON, starts=TEXT, ends=TEXT, reason=TEXT)
        + _columns(author=TEXT, created_at=BIG)
        + _columns(nullable=True, revoked_seq=INT),
    )
    _create(
        "rollups",
        "hourly track_id block",
        _columns(hourly=INT, track_id=INT, block=INT, cells=sa.LargeBinary),
    )
    _create(
        "changes", "seq track_id", _columns(seq=INT, track_id=INT, first_day=INT), clustered=True
    )
    op.execute(_VIEW)
    _forbid_changing_events()


def _forbid_changing_events() -> None:
    message = "'The event log is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for action in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER events_no_{action.lower()} BEFORE {action} ON events "
                f"BEGIN SELECT RAISE(ABORT, {message}); END"
            )
        return
    op.execute(
        "CREATE FUNCTION refuse_event_change() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {message}; END $$"
    )
    op.execute(
        "CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE ON events "
        "FOR EACH ROW EXECUTE FUNCTION refuse_event_change()"
    )
