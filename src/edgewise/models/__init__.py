"""Reference encoders and heads, and their training."""
