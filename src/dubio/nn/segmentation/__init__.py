"""Uncertainty for each pixel: U-Nets, their data, sliding windows and calibrated maps."""
