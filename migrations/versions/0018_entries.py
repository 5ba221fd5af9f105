"""Rows keep how they were written, and a series' facts follow from declarations and evidence.

The rows that are stored already keep their keys. What their series had settled is declared for it,
so that no figure changes.
"""

import io
import json
import re
import zlib
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

INT, BIG, TEXT = sa.Integer, sa.BigInteger, sa.Text


def _required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _key(name: str) -> sa.Column[Any]:
    return sa.Column(name, INT, primary_key=True, autoincrement=False)


def upgrade() -> None:
    for table in ("forecasts", "actuals"):
        for name in (table, f"undone_{table}"):
            for column, kind in (("entry", BIG), ("spelling", INT), ("since_seq", INT)):
                op.add_column(name, _required(column, kind, sa.text("0")))
        _create_unused(table)
    op.create_table("spellings", _key("id"), _required("spelling", TEXT))
    op.create_table("evidence", _key("series_id"), _required("stamps", TEXT))
    op.create_table("replaced_facts", _key("seq"), _required("facts", sa.JSON))
    op.create_table("entry_count", _required("entries", BIG))
    op.create_table(
        "declarations",
        _key("id"),
        sa.Column("load_id", INT),
        _required("series_ids", TEXT),
        _required("declared", TEXT),
    )
    op.add_column("loads", _required("revised", BIG, sa.text("0")))
    op.add_column("forecast_outcomes", sa.Column("actual", sa.Double))
    for fact in (
        *(_required(name, TEXT, "") for name in ("period_changes", "actual_periods")),
        *(sa.Column(name, TEXT) for name in ("resample", "gate")),
        _required("month_ends", sa.Boolean, sa.false()),
        _required("declared", TEXT, "{}"),
    ):
        op.add_column("series", fact)

    _number_repeated_rows()
    _declare_facts()
    for name in ("zone_stated", "had_bare_stamps", "period_basis", "period_sample"):
        op.execute(f"ALTER TABLE series DROP COLUMN {name}")
    op.execute("ALTER TABLE loads DROP COLUMN replaced")
    _replace_view()


def _create_unused(table: str) -> None:
    columns = [
        sa.Column(
            c["name"],
            c["type"],
            nullable=c["nullable"],
            autoincrement=False,
            server_default=c["default"] and sa.text(c["default"]),
        )
        for c in sa.inspect(op.get_bind()).get_columns(table)
        if c["name"] not in ("series_id", "version")
    ]
    key = sa.PrimaryKeyConstraint("series_id", "target_time", "entry")
    op.create_table(
        f"unused_{table}", _required("series_id", INT), *columns, key, sqlite_with_rowid=False
    )


def _replace_view() -> None:
    """Behind a gate or with resampled actuals, `forecast_outcomes` has every row that counts."""
    view = import_module("covaudit.migrations.versions.0008_scored_view")._VIEW
    view = view.replace(
        "a.actual, a.label",
        "CASE WHEN s.resample IS NULL THEN a.actual ELSE o.actual END AS actual, a.label",
    )
    view = view.replace(
        "WHEN a.actual IS NULL",
        "WHEN s.gate IS NOT NULL THEN 'superseded'\n            WHEN a.actual IS NULL",
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW forecast_log")
        op.execute(view)
    else:  # which keeps the users' grants on it, and their views over it
        op.execute(view.replace("CREATE VIEW", "CREATE OR REPLACE VIEW"))


def _number_repeated_rows() -> None:
    """A load's repeats were the keys of rows. They become the rows' numbers."""
    connection, count = op.get_bind(), 0
    repeats = sa.table("repeats", *map(sa.column, ("load_id", "part", "table_name", "keys")))
    stored_as = {"track": "track_id", "series": "series_id", "case": "case_key"}
    for name, key in (
        ("forecasts", ["track_id", "target_time", "issued_at", "case_key"]),
        ("actuals", ["series_id", "target_time", "case_key", "version"]),
    ):
        numbered: pd.Index | None = None
        parts = sa.select(repeats.c.load_id, repeats.c.part).where(repeats.c.table_name == name)
        for load_id, part in connection.execute(parts.order_by(repeats.c.load_id)).all():
            this = (repeats.c.load_id == load_id) & (repeats.c.part == part)
            blob = connection.execute(sa.select(repeats.c["keys"]).where(this)).scalar_one()
            rows = pd.read_feather(io.BytesIO(blob)).rename(columns=stored_as)
            blanks: dict[str, int | str] = {"issued_at": -1, "case_key": "", "version": 0}
            rows = rows.assign(
                **{column: blank for column, blank in blanks.items() if column not in rows}
            )
            keys = pd.MultiIndex.from_frame(rows[key]).unique()
            numbered = keys if numbered is None else numbered.append(keys[~keys.isin(numbered)])
            entries = np.sort(numbered.get_indexer(keys)) + count + 1
            packed = zlib.compress(np.diff(entries, prepend=0).astype("<i8").tobytes())
            connection.execute(repeats.update().where(this).values(keys=packed))
        if numbered is not None:
            same_key = " AND ".join(f"{column} = :{column}" for column in key)
            rows = numbered.to_frame(index=False).assign(entry=np.arange(len(numbered)) + count + 1)
            statement = sa.text(f"UPDATE {name} SET entry = :entry WHERE {same_key}")
            for start in range(0, len(rows), 100_000):
                batch: Any = rows[start : start + 100_000].to_dict("records")
                connection.execute(statement, batch)
            count += len(numbered)
    op.execute(f"INSERT INTO entry_count VALUES ({count})")


def _declare_facts() -> None:
    connection = op.get_bind()
    series = {
        row["id"]: dict(row)
        for row in connection.execute(sa.text("SELECT * FROM series")).mappings()
    }
    loads = sa.table(
        "loads", *map(sa.column, ("id", "seq", "undone_seq")), sa.column("replaced", sa.JSON)
    )
    all_loads = connection.execute(sa.select(loads).order_by(loads.c.id)).all()
    _keep_history(all_loads)
    query = (
        "SELECT series_id, min(first_target), max(last_target) FROM tracks WHERE live GROUP BY 1"
    )
    targets = {row[0]: row[1:] for row in connection.execute(sa.text(query))}

    # What a standing load changed is declared by that load, so that its undo still takes it back.
    by_loads, earlier = [], {id_: dict(row) for id_, row in series.items()}
    for load in reversed([load for load in all_loads if load.undone_seq is None]):
        for id_, sides in load.replaced.get("series", {}).items():
            now = _declared(earlier[int(id_)], targets)
            earlier[int(id_)] |= sides["replaced"]
            before = _declared(earlier[int(id_)], targets)
            changed = {
                k: now.get(k) for k in {*now, *before} - {"upgraded"} if now.get(k) != before.get(k)
            }
            by_loads.append((load.id, int(id_), changed))
    at_present = {id_: _declared(row, targets) for id_, row in series.items()}
    at_first = [
        (None, i, _declared(row, targets) | {"upgraded": at_present[i]["upgraded"]})
        for i, row in earlier.items()
    ]
    rows = [
        {
            "id": number,
            "load": load_id,
            "ids": f"[[{id_}, {id_}]]",
            "declared": json.dumps(declared, sort_keys=True),
        }
        for number, (load_id, id_, declared) in enumerate([*at_first, *reversed(by_loads)], 1)
    ]
    updates = [
        {
            "id": id_,
            "declared": json.dumps(declared, sort_keys=True),
            "ends": declared.get("month ends", False),
        }
        for id_, declared in at_present.items()
    ]
    if rows:
        connection.execute(
            sa.text("INSERT INTO declarations VALUES (:id, :load, :ids, :declared)"), rows
        )
        connection.execute(
            sa.text("UPDATE series SET declared = :declared, month_ends = :ends WHERE id = :id"),
            updates,
        )


def _declared(series: dict[str, Any], targets: dict[int, Any]) -> dict[str, Any]:
    zone, sample = series["zone"], json.loads(series["period_sample"])
    schemes = json.loads(series["horizon_schemes"])
    # A zone that was inferred from offsets shows that the stamps had them.
    bare = bool(series["had_bare_stamps"] and (series["zone_stated"] or zone == "UTC"))
    by_last_day = series["week_end"] is not None and series["period"] == "1w"
    declared = {
        "upgraded": {"zone": zone, "bare": bare, "by_last_day": by_last_day, "schemes": schemes},
        "timezone": zone if series["zone_stated"] else None,
        "unit": series["unit"],
        "calendar": series["holidays"],
        **{f"horizons/{model}": scheme for model, scheme in schemes.items()},
    }
    stored = [
        at for at in (*targets.get(series["id"], ()), series["last_actual"]) if at is not None
    ]
    if series["period_basis"] == "stated":
        declared["period"] = series["period"]
    elif len(sample) > 2 and series["period_basis"] == "forecasts":
        declared["upgraded period"] = {"period": series["period"], "until": max(stored, default=0)}
    elif by_last_day:
        declared["layout period"] = "1w"
    if re.fullmatch(r"\d+mo", series["period"]) and stored:
        written = pd.to_datetime(sample, unit="s").is_month_end
        local = pd.to_datetime(stored, unit="s", utc=True).tz_convert(zone)
        if local.is_month_end.any() or written.any():
            declared["month ends"] = not local.is_month_end.any()
    return {key: value for key, value in declared.items() if value is not None}


def _keep_history(loads: Any) -> None:
    """What each load replaced, and what its undo did if no later load stood then."""
    rows = []
    for load in (load for load in loads if load.replaced):
        steps = [(load.seq, "replaced")]
        if (undone := load.undone_seq) and not any(
            load.seq < other.seq < undone < (other.undone_seq or undone + 1) for other in loads
        ):
            steps.append((undone, "set"))
        for seq, side in steps:
            facts = {
                kind: {
                    id_: {
                        n: v
                        for n, v in sides[side].items()
                        if n in ("zone", "period", "unit", "nowcasts")
                    }
                    for id_, sides in items.items()
                }
                for kind, items in load.replaced.items()
            }
            rows.append({"seq": seq, "facts": facts})
    if rows:
        table = sa.table("replaced_facts", sa.column("seq"), sa.column("facts", sa.JSON))
        op.get_bind().execute(table.insert(), rows)
