"""Floors on a score for the rows outside the weak segments that the fit finds."""
