"""Valid calls of ops, learned from PyTorch's OpInfo and from schemas."""
