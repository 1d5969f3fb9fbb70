"""Gradient descent on any module: the one training loop, its optimisers and checkpoints."""
