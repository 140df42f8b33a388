"""Unit tests of the package. They need PyTorch, but neither the binary nor a C++ compiler."""
