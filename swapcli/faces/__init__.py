"""Finding, aligning, parsing, recognising and tracking faces."""
