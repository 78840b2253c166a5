"""Builds the wheels and library archives of a release, for every platform, on one Linux machine."""
