"""Training: a recipe and labelled posts go in, a bundle comes out."""
