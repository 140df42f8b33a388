"""The difference between two builds: what it is, whether a program runs through it, and undoing it."""
