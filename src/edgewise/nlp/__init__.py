"""Sentences with roles, questions over documents, their graphs, and their pictures."""
