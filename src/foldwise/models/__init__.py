"""The kinds of model, how one is fitted on a fold, and the model folder."""
