"""Callers' data as checked arrays, labels, rows and batches."""
