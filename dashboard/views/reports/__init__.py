"""The Reports page: issue a report, download an issued one, and verify an upload."""
