"""The review store: posts, predictions and reviews in one SQLite file."""
