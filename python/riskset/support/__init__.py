"""Arrays, argument checks and other plumbing that every layer shares. None of it is public."""
