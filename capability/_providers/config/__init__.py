"""From a providers file to its sources: reading it, trusting it and checking its entries."""
