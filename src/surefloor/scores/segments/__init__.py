"""Segments of rows, named by one or two conditions on their context columns."""
