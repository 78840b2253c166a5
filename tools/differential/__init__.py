"""Draws small programs at random, runs them in Paddle, and compares our export with it."""
