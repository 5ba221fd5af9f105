-- Written by `make schema` from the migrations. Do not edit.
CREATE TABLE covaudit_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT covaudit_version_pkc PRIMARY KEY (version_num)
);

CREATE TABLE events (
	seq INTEGER NOT NULL,
	at BIGINT NOT NULL,
	type TEXT NOT NULL,
	actor TEXT NOT NULL,
	actor_verified BOOLEAN NOT NULL,
	data TEXT NOT NULL,
	hash TEXT NOT NULL,
	PRIMARY KEY (seq)
);

CREATE INDEX events_by_type ON events (type, seq);

CREATE TABLE loads (
	id INTEGER NOT NULL,
	seq INTEGER NOT NULL,
	source TEXT NOT NULL,
	checksum TEXT NOT NULL,
	loaded_at BIGINT NOT NULL,
	actor TEXT NOT NULL,
	loaded BIGINT NOT NULL,
	duplicate BIGINT NOT NULL,
	rejected BIGINT NOT NULL,
	replaced JSON NOT NULL,
	undone_seq INTEGER,
	PRIMARY KEY (id)
);

CREATE TABLE rejected_rows (
	load_id INTEGER NOT NULL,
	line BIGINT NOT NULL,
	reason TEXT NOT NULL,
	text TEXT NOT NULL,
	PRIMARY KEY (load_id, line)
);

CREATE TABLE repeats (
	load_id INTEGER NOT NULL,
	part INTEGER NOT NULL,
	table_name TEXT NOT NULL,
	keys BLOB NOT NULL,
	PRIMARY KEY (load_id, part)
);

CREATE TABLE series (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	live BOOLEAN NOT NULL,
	zone TEXT NOT NULL,
	zone_stated BOOLEAN NOT NULL,
	period TEXT NOT NULL,
	period_basis TEXT NOT NULL,
	had_bare_stamps BOOLEAN NOT NULL,
	has_cases BOOLEAN NOT NULL,
	period_sample TEXT NOT NULL,
	groups TEXT NOT NULL,
	horizon_schemes TEXT NOT NULL,
	unit TEXT,
	week_end INTEGER,
	last_actual BIGINT, source TEXT,
	PRIMARY KEY (id)
);

CREATE TABLE tracks (
	id INTEGER NOT NULL,
	series_id INTEGER NOT NULL,
	model TEXT NOT NULL,
	horizon TEXT NOT NULL,
	level DOUBLE NOT NULL,
	kind TEXT NOT NULL,
	lower_quantile DOUBLE,
	upper_quantile DOUBLE,
	live BOOLEAN NOT NULL,
	nowcasts BOOLEAN NOT NULL,
	has_served BOOLEAN NOT NULL,
	rows BIGINT NOT NULL,
	first_target BIGINT NOT NULL,
	last_target BIGINT NOT NULL,
	step BIGINT NOT NULL,
	hours INTEGER NOT NULL,
	weekends BOOLEAN NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE group_values (
	id INTEGER NOT NULL,
	labels TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE forecasts (
	track_id INTEGER NOT NULL,
	target_time BIGINT NOT NULL,
	issued_at BIGINT DEFAULT (-1) NOT NULL,
	case_key TEXT DEFAULT '' NOT NULL,
	lower DOUBLE,
	upper DOUBLE,
	point DOUBLE,
	scale DOUBLE,
	served_lower DOUBLE,
	served_upper DOUBLE,
	correction TEXT,
	prediction_set TEXT,
	probabilities TEXT,
	group_id INTEGER DEFAULT 0 NOT NULL,
	load_id INTEGER NOT NULL,
	PRIMARY KEY (track_id, target_time, issued_at, case_key)
)
 WITHOUT ROWID;

CREATE TABLE undone_forecasts (
	track_id INTEGER NOT NULL,
	target_time BIGINT NOT NULL,
	issued_at BIGINT DEFAULT (-1) NOT NULL,
	case_key TEXT DEFAULT '' NOT NULL,
	lower DOUBLE,
	upper DOUBLE,
	point DOUBLE,
	scale DOUBLE,
	served_lower DOUBLE,
	served_upper DOUBLE,
	correction TEXT,
	prediction_set TEXT,
	probabilities TEXT,
	group_id INTEGER DEFAULT 0 NOT NULL,
	load_id INTEGER NOT NULL,
	undone_seq INTEGER NOT NULL,
	PRIMARY KEY (track_id, target_time, issued_at, case_key, undone_seq)
)
 WITHOUT ROWID;

CREATE TABLE actuals (
	series_id INTEGER NOT NULL,
	target_time BIGINT NOT NULL,
	case_key TEXT DEFAULT '' NOT NULL,
	version INTEGER NOT NULL,
	actual DOUBLE,
	label TEXT,
	known_at BIGINT DEFAULT (-1) NOT NULL,
	group_id INTEGER DEFAULT 0 NOT NULL,
	load_id INTEGER NOT NULL,
	PRIMARY KEY (series_id, target_time, case_key, version)
)
 WITHOUT ROWID;

CREATE TABLE undone_actuals (
	series_id INTEGER NOT NULL,
	target_time BIGINT NOT NULL,
	case_key TEXT DEFAULT '' NOT NULL,
	version INTEGER NOT NULL,
	actual DOUBLE,
	label TEXT,
	known_at BIGINT DEFAULT (-1) NOT NULL,
	group_id INTEGER DEFAULT 0 NOT NULL,
	load_id INTEGER NOT NULL,
	undone_seq INTEGER NOT NULL,
	PRIMARY KEY (series_id, target_time, case_key, version, undone_seq)
)
 WITHOUT ROWID;

CREATE TABLE exclusions (
	id INTEGER NOT NULL,
	seq INTEGER NOT NULL,
	scope JSON NOT NULL,
	starts TEXT NOT NULL,
	ends TEXT NOT NULL,
	reason TEXT NOT NULL,
	author TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	revoked_seq INTEGER,
	PRIMARY KEY (id)
);

CREATE TABLE rollups (
	hourly INTEGER NOT NULL,
	track_id INTEGER NOT NULL,
	block INTEGER NOT NULL,
	cells BLOB NOT NULL,
	PRIMARY KEY (hourly, track_id, block)
);

CREATE TABLE changes (
	seq INTEGER NOT NULL,
	track_id INTEGER NOT NULL,
	first_day INTEGER NOT NULL,
	PRIMARY KEY (seq, track_id)
)
 WITHOUT ROWID;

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
    LIMIT 1);

CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'The event log is append-only'); END;

CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'The event log is append-only'); END;

CREATE TABLE monitors (
	"key" TEXT NOT NULL,
	settled INTEGER NOT NULL,
	slices TEXT NOT NULL,
	signals TEXT NOT NULL,
	memory BLOB NOT NULL,
	history BLOB NOT NULL,
	PRIMARY KEY ("key")
);

CREATE TABLE states (
	"key" TEXT NOT NULL,
	name TEXT NOT NULL,
	labels TEXT NOT NULL,
	level DOUBLE NOT NULL,
	tracks INTEGER NOT NULL,
	state TEXT NOT NULL,
	floor DOUBLE NOT NULL,
	n_recent BIGINT NOT NULL,
	reason TEXT NOT NULL,
	groups TEXT NOT NULL,
	members TEXT NOT NULL,
	rules TEXT NOT NULL,
	track_id INTEGER,
	pool TEXT,
	series TEXT,
	model TEXT,
	horizon TEXT,
	previous_state TEXT,
	picp_recent DOUBLE,
	change DOUBLE,
	surprise DOUBLE,
	as_of INTEGER,
	sparse_from INTEGER,
	revisit_at BIGINT,
	alert_id INTEGER,
	slice TEXT,
	overdue TEXT,
	overdue_since INTEGER,
	newest_actual TEXT,
	newest_forecast TEXT,
	PRIMARY KEY ("key")
);

CREATE TABLE alerts (
	id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	monitor TEXT NOT NULL,
	name TEXT NOT NULL,
	labels TEXT NOT NULL,
	fired_on INTEGER NOT NULL,
	recorded_at BIGINT NOT NULL,
	summary TEXT NOT NULL,
	whole BOOLEAN NOT NULL,
	slices TEXT NOT NULL,
	firings INTEGER NOT NULL,
	last_fired_on INTEGER NOT NULL,
	diagnosis TEXT NOT NULL,
	waiting TEXT NOT NULL,
	told_firings INTEGER NOT NULL,
	track_id INTEGER,
	pool TEXT,
	series TEXT,
	model TEXT,
	horizon TEXT,
	level DOUBLE,
	ended_on INTEGER,
	ending TEXT,
	told_at BIGINT,
	acknowledged_at BIGINT,
	acknowledged_by TEXT,
	note TEXT,
	dismissed_on INTEGER,
	dismissed_by TEXT,
	PRIMARY KEY (id)
);

CREATE TABLE silences (
	id INTEGER NOT NULL,
	matcher TEXT NOT NULL,
	starts_at BIGINT NOT NULL,
	ends_at BIGINT NOT NULL,
	reason TEXT NOT NULL,
	author TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE notices (
	id INTEGER NOT NULL,
	at BIGINT NOT NULL,
	content TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE outbox (
	id TEXT NOT NULL,
	position INTEGER NOT NULL,
	route TEXT NOT NULL,
	type TEXT NOT NULL,
	at BIGINT NOT NULL,
	title TEXT NOT NULL,
	text TEXT NOT NULL,
	data TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	retry_at BIGINT NOT NULL,
	refused BOOLEAN NOT NULL,
	error TEXT,
	delivered_at BIGINT,
	PRIMARY KEY (id)
);

CREATE INDEX outbox_waiting ON outbox (delivered_at);

CREATE UNIQUE INDEX outbox_order ON outbox (position);

CREATE TABLE checks (
	id INTEGER NOT NULL,
	started_at BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	tracks INTEGER NOT NULL,
	problems TEXT NOT NULL,
	finished_at BIGINT,
	PRIMARY KEY (id)
);

CREATE TABLE corrections (
	id INTEGER NOT NULL,
	track_id INTEGER NOT NULL,
	revision INTEGER NOT NULL,
	status TEXT NOT NULL,
	recipe TEXT NOT NULL,
	origin TEXT NOT NULL,
	evidence TEXT NOT NULL,
	proposed_by TEXT NOT NULL,
	proposed_at BIGINT NOT NULL,
	checked_seq BIGINT NOT NULL,
	approved_by TEXT,
	closed_by TEXT,
	note TEXT,
	lead BIGINT,
	alert_id BIGINT,
	approved_at BIGINT,
	closed_at BIGINT,
	expires_at BIGINT,
	starts_after BIGINT,
	ends_with BIGINT,
	PRIMARY KEY (id)
);

CREATE INDEX corrections_of_track ON corrections (track_id);

CREATE TABLE correction_revisions (
	tag TEXT NOT NULL,
	correction_id INTEGER NOT NULL,
	number INTEGER NOT NULL,
	created_at BIGINT NOT NULL,
	suggestion TEXT NOT NULL,
	rule TEXT NOT NULL,
	PRIMARY KEY (tag)
);

CREATE INDEX revisions_of_correction ON correction_revisions (correction_id, number);

CREATE TABLE correction_attempts (
	track_id INTEGER NOT NULL,
	seq BIGINT NOT NULL,
	at BIGINT NOT NULL,
	last_actual BIGINT NOT NULL,
	PRIMARY KEY (track_id)
);

CREATE TABLE watermarks (
	source TEXT NOT NULL,
	load_id INTEGER NOT NULL,
	definition TEXT NOT NULL,
	edge TEXT,
	totals JSON NOT NULL,
	unreliable BOOLEAN NOT NULL,
	seen BLOB,
	PRIMARY KEY (source, load_id)
);

CREATE TABLE reports (
	id INTEGER NOT NULL,
	seq BIGINT NOT NULL,
	issued_at BIGINT NOT NULL,
	preparer TEXT NOT NULL,
	since TEXT NOT NULL,
	until TEXT NOT NULL,
	selection TEXT NOT NULL,
	verdicts TEXT NOT NULL,
	manifest_sha256 TEXT NOT NULL,
	final BOOLEAN NOT NULL,
	scheduled BOOLEAN NOT NULL,
	supersedes INTEGER,
	signer TEXT,
	PRIMARY KEY (id)
);

CREATE TABLE report_contents (
	id INTEGER NOT NULL,
	files BLOB NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE tokens (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	digest TEXT NOT NULL,
	scopes TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	created_by TEXT NOT NULL,
	expires_at BIGINT,
	revoked_at BIGINT,
	PRIMARY KEY (id),
	UNIQUE (digest)
);

CREATE TABLE in_place_sources (
	name TEXT NOT NULL,
	definition TEXT NOT NULL,
	loads TEXT NOT NULL,
	digests TEXT NOT NULL,
	shares TEXT NOT NULL,
	reach TEXT NOT NULL,
	edge TEXT,
	PRIMARY KEY (name)
);

CREATE TABLE in_place_spellings (
	track_id INTEGER NOT NULL,
	spellings TEXT NOT NULL,
	PRIMARY KEY (track_id)
);

CREATE TABLE in_place_days (
	source TEXT NOT NULL,
	day INTEGER NOT NULL,
	forecasts BIGINT NOT NULL,
	targets BLOB NOT NULL,
	PRIMARY KEY (source, day)
);

INSERT INTO covaudit_version VALUES ('0007')
