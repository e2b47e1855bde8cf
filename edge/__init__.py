"""Earshot: hears gunshots and screams, finds their direction, and raises a silent alarm."""

__version__ = "0.2.0"
