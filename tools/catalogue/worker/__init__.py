"""The part that runs in Paddle's environment. It must suit Python 3.7, and imports nothing else of ours."""
