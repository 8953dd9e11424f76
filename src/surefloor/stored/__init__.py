"""Opening what users stored, whichever release wrote it."""
