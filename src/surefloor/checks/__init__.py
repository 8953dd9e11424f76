"""Testing floors against new labels, and planning how many to get."""
