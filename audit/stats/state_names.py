"""The states of a monitor."""

# Worst first. A monitor is in "alert" while it has an open alert, whatever its coverage.
STATES = ("alert", "slip", "narrow", "wide", "thin", "ok")
SHORT_STATES = STATES[:3]  # those that cover too little
