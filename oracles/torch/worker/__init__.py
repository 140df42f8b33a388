"""The Python half of the torch target. It is embedded in the binary, and imports only torch and the
standard library."""
