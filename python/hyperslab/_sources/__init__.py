"""Opening sources."""
