"""The program that confines a guest and then watches over it. It runs by itself, on the standard library alone."""
