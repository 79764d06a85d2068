"""What a fold learns from its training rows before any model does."""
