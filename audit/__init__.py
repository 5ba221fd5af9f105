"""Monitoring and coverage audit for forecast intervals."""
