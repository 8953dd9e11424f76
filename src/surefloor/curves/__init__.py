"""Bins, bands, steps and groups: what the kinds on one score share."""
