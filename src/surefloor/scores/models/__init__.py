"""Several models on the same labelled rows: choose one, or chain them."""

from surefloor.scores.models.public import cascade, compare
