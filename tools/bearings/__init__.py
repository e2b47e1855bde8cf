"""Training and measuring the bearing methods."""
