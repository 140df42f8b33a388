"""What has to run inside the interpreter under test. The binary embeds it, and it imports only torch and the
standard library."""
