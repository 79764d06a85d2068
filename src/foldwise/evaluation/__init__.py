"""Scores from out-of-fold predictions, with intervals, and the choices made from them."""
