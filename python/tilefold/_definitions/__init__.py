"""Ops and reducers that users define."""
