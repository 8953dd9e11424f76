"""Ranking: one number for each row, learned from its score and other signals."""
