"""Encoders map images to the latent features that a head reads."""
