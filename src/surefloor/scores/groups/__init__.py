"""Groups: which curve a row belongs to, and what that curve claims."""
