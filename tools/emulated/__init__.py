"""Installs the wheels for Windows and Arm under emulators, and tests them there."""
