"""Gradient descent on any module: the one training loop, its optimisers, seeds and checkpoints."""
