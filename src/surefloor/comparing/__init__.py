"""Several models on the same labelled rows: choose one, or chain them."""

from surefloor.comparing.public import cascade, compare
