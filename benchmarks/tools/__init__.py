"""Needs for prepared tools, and the fitting of the model that chooses among them."""
