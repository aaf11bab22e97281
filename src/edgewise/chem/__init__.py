"""Molecules: tables, graphs, the workflow and pictures."""
