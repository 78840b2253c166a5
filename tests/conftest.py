import gc


def pytest_collection_finish():
    """Graphs are many small objects, and the collector would walk them and all the tests again and again."""
    gc.freeze()
    gc.set_threshold(100_000)
