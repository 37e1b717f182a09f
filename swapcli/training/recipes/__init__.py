"""One module for each model: its examples, losses and sample pictures."""
