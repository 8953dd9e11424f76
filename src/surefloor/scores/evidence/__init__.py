"""Evidence: from counts of labelled rows to steps of floors."""
