"""Building the object graph for one set of options. This is the only wiring."""
