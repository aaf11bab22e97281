"""Scorers, samplers, objectives and the training loop."""
