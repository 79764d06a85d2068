"""The flows, as functions that bring a Prefect server with them if none is set."""

from foldwise.flows.calls import encodings, evaluate, outliers, retrain, score, train

__all__ = ["encodings", "evaluate", "outliers", "retrain", "score", "train"]
