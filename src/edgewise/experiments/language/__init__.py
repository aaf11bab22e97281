"""The language models of the GraphMask poster, and what their gates keep."""
