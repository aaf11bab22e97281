"""What gates say about a whole data set."""
