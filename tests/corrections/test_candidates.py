import pytest
from drifting import load_log


@pytest.mark.parametrize(
    ("calm_days", "fallen_days", "methods"),
    [(60, 20, ["adaptive"]), (60, 4, ["aci"]), (15, 4, [])],
)
def test_plain_aci_is_proposed_only_early_and_where_it_was_seen_to_cost_little(
    sqlite_audit, calm_days, fallen_days, methods
):
    sqlite_audit.ingest(load_log(calm_days + fallen_days, fall_from=calm_days))
    assert sqlite_audit.check().state.tolist() == ["alert"]
    assert sqlite_audit.corrections().method.tolist() == methods
