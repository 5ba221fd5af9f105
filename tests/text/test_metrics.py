import pytest

from covaudit.text.metrics import figure_text


@pytest.mark.parametrize(
    ("column", "value", "text"),
    [
        ("picp_active", 0.8766, "87.7%"),
        ("picp_worst_hour_after", 0.5, "50.0%"),
        ("covered", 12345, "12,345"),
        ("covered", float("nan"), "–"),
        ("mpiw", 1234.4, "1,234 MW"),
        ("interval_score_before", 0.12345, "0.123 MW"),
        ("mpiw", None, "–"),
    ],
)
def test_each_column_has_the_format_of_its_metric(column, value, text):
    assert figure_text(column, value, "MW") == text
