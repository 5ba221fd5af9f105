import gzip

import pytest
from logs import hourly_log, only
from serving import bearer, client_of

from covaudit.dashboard.api import loading

FORECASTS, ACTUALS = "/api/v1/forecasts", "/api/v1/actuals"
LOG = hourly_log(2, misses=[3, 30, 31])
BANDS, OUTCOMES = LOG.drop(columns="actual"), LOG[["series", "target_time", "actual"]]


def as_json(frame):
    return frame.to_json(orient="records", date_format="iso")


def poster(audit, scopes="forecasts,actuals"):
    client, headers = client_of(audit), bearer(audit.create_token("feed", scopes=scopes))
    return lambda path, body: client.post(path, content=body, headers=headers)


def counts(answer):
    assert answer.status_code == 200, answer.text
    (row,) = answer.json()
    return row["loaded"], row["duplicate"], row["rejected"]


def test_rows_are_loaded_once_and_the_log_names_the_token(audit):
    post = poster(audit)
    assert counts(post(FORECASTS, as_json(BANDS))) == (48, 0, 0)
    assert counts(post(FORECASTS, as_json(BANDS))) == (0, 48, 0)
    assert counts(post(ACTUALS, gzip.compress(OUTCOMES.to_csv(index=False).encode()))) == (48, 0, 0)
    assert tuple(only(audit.coverage())[["n", "covered"]]) == (48, 45)
    event = audit.events().iloc[-1]
    assert (event["actor"], event["identity"]) == ("token 1 (feed)", "signed in")


def test_a_service_can_send_one_row_at_a_time(sqlite_audit):
    post = poster(sqlite_audit)
    for row in range(5):
        assert counts(post(FORECASTS, as_json(BANDS[row : row + 1]))) == (1, 0, 0)
        assert counts(post(ACTUALS, as_json(OUTCOMES[row : row + 1]))) == (1, 0, 0)
    assert tuple(only(sqlite_audit.coverage())[["n", "covered"]]) == (5, 4)


def test_a_client_with_nothing_new_succeeds_and_leaves_no_load(sqlite_audit):
    post = poster(sqlite_audit)
    answers = [post(FORECASTS, "[]"), post(ACTUALS, "[ ]\n")]
    assert [counts(answer) for answer in answers] == [(0, 0, 0)] * 2
    assert sqlite_audit.loads().empty
    assert list(answers[0].json()[0]) == list(post(FORECASTS, as_json(BANDS)).json()[0])


def test_the_options_are_those_of_ingest(sqlite_audit):
    post, body = (
        poster(sqlite_audit),
        as_json(LOG.drop(columns="level").rename(columns={"actual": "mw"})),
    )
    address = f"{FORECASTS}?map=actual=mw&set=level=80&timezone=Asia/Tokyo&unit=MW"
    rehearsal = post(f"{address}&dry-run", body)
    assert (counts(rehearsal), rehearsal.json()[0]["load"]) == ((48, 0, 0), None)
    assert sqlite_audit.loads().empty
    post(address, body)
    assert tuple(only(sqlite_audit.tracks())[["level", "zone", "unit"]]) == (
        0.8,
        "Asia/Tokyo",
        "MW",
    )
    assert only(sqlite_audit.coverage())["covered"] == 45


def test_rejected_rows_come_back_with_their_reasons(sqlite_audit):
    post = poster(sqlite_audit)
    body = as_json(BANDS.assign(lower=["low", *[90] * 47]))
    assert post(f"{FORECASTS}?strict=true", body).status_code == 400
    answer = post(FORECASTS, body)
    assert counts(answer) == (47, 0, 1)
    (rejection,) = answer.json()[0]["rejections"]
    assert (rejection["line"], "lower" in rejection["reason"]) == (1, True)


def test_loading_needs_a_token_even_without_sign_in(sqlite_audit):
    for headers in ({}, bearer("guess")):
        answer = client_of(sqlite_audit).post(FORECASTS, content=as_json(LOG), headers=headers)
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    assert not sqlite_audit.store.exists()


@pytest.mark.parametrize(
    ("scopes", "path", "rows", "status"),
    [
        ("read", FORECASTS, BANDS, 403),
        ("actuals", FORECASTS, BANDS, 403),
        ("actuals", ACTUALS, LOG, 400),
        ("actuals", ACTUALS, OUTCOMES.assign(quantile=0.5, value=100), 400),
        ("forecasts", ACTUALS, OUTCOMES, 403),
        ("forecasts", FORECASTS, OUTCOMES, 403),
        ("forecasts", FORECASTS, LOG, 403),
    ],
)
def test_a_token_loads_nothing_outside_its_scope(sqlite_audit, scopes, path, rows, status):
    assert poster(sqlite_audit, scopes)(path, as_json(rows)).status_code == status
    assert sqlite_audit.loads().empty


def test_a_body_is_rows_and_never_the_name_of_a_file(sqlite_audit):
    LOG.to_csv("log.csv", index=False)
    post = poster(sqlite_audit)
    for body in ("log.csv", '"log.csv"', '{"path": "log.csv"}', "", "[[]]", '[{"target_time": '):
        answer = post(FORECASTS, body)
        assert (answer.status_code, list(answer.json())) == (400, ["error"]), body
    assert sqlite_audit.loads().empty


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(sqlite_audit, monkeypatch):
    post, body = poster(sqlite_audit), as_json(LOG).encode()
    monkeypatch.setattr(loading, "MOST_BYTES", len(body))
    assert post(FORECASTS, body + b" ").status_code == 413
    assert post(FORECASTS, iter([body, b" "])).status_code == 413
    assert counts(post(FORECASTS, body)) == (48, 0, 0)
