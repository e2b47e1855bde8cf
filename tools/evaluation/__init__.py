"""Measures a model through the whole pipeline."""
