"""Targets, instances, edges, masking and explanations."""
