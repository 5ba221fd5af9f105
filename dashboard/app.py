"""The script that Streamlit runs for each visit and each click."""

from covaudit.dashboard.shell import run

run()
