"""Intake: from arguments or columns to checked rows and their outcomes."""
