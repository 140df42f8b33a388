"""Users' own scripts: running one with torch.compile intercepted, checking it, and importing it."""
