"""Measures of an explanation, per instance."""
