"""The questions that a store kept from a release must go on answering alike."""

from covaudit.text.export import records

NOW = 1_708_416_000  # 20 February 2024, 08:00 UTC


def answers(audit):
    tables = {
        "coverage": audit.coverage("series,weather"),
        "as of": audit.coverage(as_of="2024-01-20"),
        "alerts": audit.alerts(all=True),
        "silences": audit.silences(all=True),
        "rejected": audit.rejected_rows(3),
    }
    listed = ("loads", "exclusions", "status", "corrections", "reports", "tokens", "events")
    tables |= {name: getattr(audit, name)() for name in listed}
    return {name: records(table) for name, table in tables.items()}
