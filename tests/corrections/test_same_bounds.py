"""Every way of getting the bounds to serve gives the same ones, and they are nested."""

import io
import json
import runpy
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pages import text_of
from receivers import SECRET, receiver  # noqa: F401
from serving import client_of

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.export import records

EXAMPLES = Path(__file__).parents[2] / "examples"
HALF_WIDTHS = {0.5: 2.1, 0.8: 2.6, 0.95: 3.3}  # close together, so that corrections make them cross
KEY, SERVED = ["series", "level", "target_time"], ["served_lower", "served_upper"]
# Series, spacing, periods with an actual, and pending periods.
SHAPES = {"hourly": (1, "h", 24 * 30, 24), "daily": (1, "D", 150, 5), "pooled": (12, "MS", 30, 2)}

recipes = st.sampled_from(
    [
        {"method": "adaptive"},
        {"method": "aci", "gamma": 0.3},
        {"method": "aci", "separate_tails": True},
        {"method": "split", "window": 48},
        {"method": "normalized"},
        {"method": "weighted", "estimate_weights": True},
        {"method": "cqr", "by": "weather"},
        {"method": "cqr", "by": "weather", "only": ["hot"]},
    ]
)
cases = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**16),
        "shape": st.sampled_from(list(SHAPES)),
        "counts": st.booleans(),
        "one_sided": st.booleans(),
        "corrected": st.dictionaries(st.sampled_from(list(HALF_WIDTHS)), recipes, min_size=1),
    }
)
ONE_LEVEL = {"seed": 1, "shape": "daily", "counts": True, "one_sided": False}
ONE_LEVEL["corrected"] = {0.8: {"method": "split", "window": 48}}
POOLED = ONE_LEVEL | {"shape": "pooled", "counts": False}
POOLED["corrected"] = {0.5: {"method": "normalized"}, 0.8: {"method": "adaptive"}}
HOURLY = POOLED | {"shape": "hourly"}


def make_log(seed, shape, counts, one_sided):
    rng, (series, spacing, known, pending) = np.random.default_rng(seed), SHAPES[shape]
    stamps = pd.date_range(
        "2024-03-05", periods=known + pending, freq=spacing, tz="Europe/Brussels"
    )
    names = pd.DataFrame({"series": [f"s{number:02}" for number in range(series)]})
    rows = names.merge(pd.DataFrame({"target_time": stamps}), how="cross")
    mid = rng.uniform(3, 12, len(rows)).round(2)
    actual = rng.poisson(1.4 * mid) if counts else mid + 2 + 3 * rng.standard_t(4, len(rows))
    heat = rng.integers(0, 12, len(rows))
    rows = rows.assign(
        model="m",
        horizon="1",
        issued_at=rows.target_time - pd.Timedelta(hours=30),  # before the newest actuals came
        point=(mid + rng.uniform(-1, 1, len(rows))).round(2),
        scale=rng.uniform(1, 2, len(rows)).round(2),
        weather=rng.choice(["hot", "mild"], len(rows)),
        heat=heat,
        actual=np.where(rows.target_time < stamps[known], actual + heat, np.nan),
    )
    log = pd.concat(
        rows.assign(level=level, lower=(mid - half).round(2), upper=(mid + half).round(2))
        for level, half in HALF_WIDTHS.items()
    )
    if one_sided:
        log = log.assign(lower=np.nan, lower_quantile=0.0, upper_quantile=log.level)
    return log.reset_index(drop=True)


def bounds(rows, columns=SERVED):
    """In one order, with NaN for the open side."""
    rows = pd.DataFrame(rows)
    rows["target_time"] = pd.to_datetime(rows["target_time"], utc=True)
    values = rows.sort_values(KEY)[columns].to_numpy(float)
    return np.where(np.isinf(values), np.nan, values)


@pytest.fixture
def check(cli, receiver, open_page, monkeypatch):  # noqa: F811
    monkeypatch.syspath_prepend(EXAMPLES)
    service_class = runpy.run_path(str(EXAMPLES / "service.py"))["Service"]
    band_chart, drawn = charts.band_chart, []
    monkeypatch.setattr(charts, "band_chart", lambda *a: drawn.append(a[0]) or band_chart(*a))

    def on_the_page(audit, level, suggestion, expected):
        app = open_page(audit.store.path, "recalibrate", series="s00", level=str(level))
        assert suggestion in text_of(app)
        band = drawn[-1][drawn[-1].actual.isna()]
        np.testing.assert_array_equal(
            bounds(band, ["corrected_lower", "corrected_upper"]), expected
        )
        app.session_state[app.expander[0].key] = True
        card = app.run().dataframe[0].value[SERVED].replace(-np.inf, np.nan)
        np.testing.assert_array_equal(card, expected)

    def check(corrected, *, pages, **kind):
        monkeypatch.chdir(mkdtemp(dir="."))
        Path("covaudit.toml").write_text(receiver.route())
        receiver.requests.clear()
        log = make_log(**kind)
        new = log[log.actual.isna()].drop(columns="actual")
        new.to_csv("new.csv", index=False)
        with Audit(Path("covaudit.db").absolute()) as audit:
            audit.ingest(log, group="weather", feature="heat", timezone="Europe/Brussels")
            for level, recipe in corrected.items():
                pooled = kind["shape"] == "pooled"
                (card,) = records(audit.propose(where={"level": level}, pooled=pooled, **recipe))
                promised = audit.pending_bounds(correction=card["id"], revision=card["revision"])
                own = bounds(promised[(promised.level == level) & (promised.series == "s00")])
                if pages:
                    on_the_page(audit, level, card["suggestion"], own)
                audit.approve(card["id"], revision=card["revision"])

            client, service = (
                client_of(audit),
                service_class(SECRET, "served.csv", ["weather", "heat"]),
            )
            for request in receiver.requests:
                service.receive(request.body, request.headers)
            polled = client.get("/api/v1/corrections/current").json()
            sent = [
                r.json["data"] for r in receiver.requests if r.json["type"].endswith("approved")
            ]
            assert [{key: hook[key] for key in polled[0]} for hook in sent] == polled
            assert polled[-1]["suggestion"] == card["suggestion"]
            if kind["shape"] == "hourly" and recipe["method"] == "adaptive":
                assert "heat" in polled[-1]["needs"]

            version, route = audit.version(), "/api/v1/corrections/apply"
            as_csv = client.post(f"{route}?format=csv", content=Path("new.csv").read_bytes())
            answers = {
                "Python": audit.apply_corrections(new),
                "command": pd.read_csv(io.StringIO(cli("corrections", "apply", "new.csv").out)),
                "route": client.post(route, content=json.dumps(records(new))).json(),
                "route, CSV": pd.read_csv(io.StringIO(as_csv.text)),
                "API": client.get("/api/v1/corrections/pending").json(),
                "webhook": service.serve(records(new)),
            }
            assert audit.version() == version
        expected = bounds(promised)
        for name, answer in answers.items():
            np.testing.assert_allclose(bounds(answer), expected, rtol=0, atol=2e-9, err_msg=name)

        by_level = expected.reshape(new.series.nunique(), len(HALF_WIDTHS), -1, 2)
        ascending = np.concatenate([by_level[:, ::-1, :, 0], by_level[..., 1]], axis=1)
        assert not (np.diff(ascending, axis=1) < 0).any()
        assert not kind["counts"] or not np.nan_to_num(expected % 1).any()

    return check


def any_case(examples):
    checks = [HealthCheck.function_scoped_fixture]
    return settings(max_examples=examples, deadline=None, suppress_health_check=checks)


@any_case(2)
@given(case=cases)
@example(case=ONE_LEVEL)
@example(case=HOURLY)
def test_every_interface_gives_the_same_nested_bounds(check, case):
    check(**case, pages=False)


@pytest.mark.slow
@any_case(4)
@given(case=cases)
@example(case=POOLED)
@example(case=HOURLY)
def test_the_card_and_the_band_on_the_page_show_those_bounds_too(check, case):
    check(**case, pages=True)
