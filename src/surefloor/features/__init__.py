"""Floors on features: one folder for each assumption. None imports another."""
