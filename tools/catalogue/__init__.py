"""Compares our export of each of PaddleDetection's architectures with Paddle. See docs/models.md."""
