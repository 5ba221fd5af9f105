"""Roll-ups name the sums that they hold, and the view `forecast_log` gives each row's outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_VIEW = """
CREATE VIEW forecast_log AS
SELECT s.name AS series, t.model, NULLIF(t.horizon, '') AS horizon, t.kind, t.level,
       f.target_time, NULLIF(f.issued_at, -1) AS issued_at, NULLIF(f.case_key, '') AS case_key,
       f.lower, f.upper, f.point, f.served_lower, f.served_upper, f.prediction_set,
       a.actual, a.label, g.labels AS group_labels, f.load_id,
       CASE WHEN t.kind = 'quantile' THEN NULL
            WHEN o.outcome IS NOT NULL THEN o.outcome
            WHEN a.actual IS NULL THEN 'pending'
            WHEN a.actual < coalesce(f.served_lower, f.lower) THEN 'below'
            WHEN a.actual > coalesce(f.served_upper, f.upper) THEN 'above'
            ELSE 'hit' END AS outcome
FROM forecasts f
JOIN tracks t ON t.id = f.track_id
JOIN series s ON s.id = t.series_id
LEFT JOIN group_values g ON g.id = f.group_id
LEFT JOIN forecast_outcomes o
  ON o.track_id = f.track_id AND o.target_time = f.target_time AND o.issued_at = f.issued_at
 AND o.case_key = f.case_key
LEFT JOIN actuals a
  ON a.series_id = t.series_id AND a.target_time = f.target_time AND a.case_key = f.case_key
 AND a.version = (
    SELECT v.version FROM actuals v JOIN loads l ON l.id = v.load_id
    WHERE v.series_id = t.series_id AND v.target_time = f.target_time AND v.case_key = f.case_key
    ORDER BY CASE WHEN v.known_at <> -1 THEN v.known_at
                  WHEN EXISTS (SELECT 1 FROM actuals e
                               WHERE e.series_id = v.series_id AND e.target_time = v.target_time
                                 AND e.case_key = v.case_key
                                 AND (e.load_id, e.version) < (v.load_id, v.version))
                  THEN l.loaded_at ELSE -9000000000 END DESC,
             v.load_id DESC, v.version DESC
    LIMIT 1)
"""


def upgrade() -> None:
    op.add_column(
        "rollups", sa.Column("sums", sa.Text, nullable=False, server_default="width,score")
    )
    op.create_table(
        "forecast_outcomes",
        sa.Column("track_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("target_time", sa.BigInteger, primary_key=True),
        sa.Column("issued_at", sa.BigInteger, primary_key=True),
        sa.Column("case_key", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW forecast_log")
        op.execute(_VIEW)
    else:  # which keeps the users' grants on it, and their views over it
        op.execute(_VIEW.replace("CREATE VIEW", "CREATE OR REPLACE VIEW"))
