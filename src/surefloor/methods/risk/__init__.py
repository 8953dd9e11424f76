"""Floors for both labels of a binary risk score."""

from surefloor.methods.risk.fit import Monotone

__all__ = ["Monotone"]
