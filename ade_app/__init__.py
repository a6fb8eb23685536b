"""The page, the command line, and the workflows that both call."""
