from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def demo_in_paddle():
    """Rows of class, score and box: what Paddle finds in the demo's photo."""
    return np.loadtxt(Path(__file__).with_name("demo_in_paddle.txt"), np.float32)
