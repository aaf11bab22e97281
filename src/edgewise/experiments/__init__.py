"""Benchmarks, as named protocols."""
