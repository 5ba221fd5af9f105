"""Charts and plain sentences, shared by the dashboard, reports and notifications."""
