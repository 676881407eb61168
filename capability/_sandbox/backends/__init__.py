"""The ways to confine a program, and the system call filter that they share."""
