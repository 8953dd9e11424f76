"""Floors for a model's own predictions, from its score and any distance signals."""
