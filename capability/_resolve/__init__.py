"""From a need to a resolution. Start at `lifecycle`; the other modules each choose among one kind of thing."""
