"""Sealed reports and their verification."""
