"""The generators behind one interface, and the paste."""
