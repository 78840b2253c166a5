"""Interpolation against the results that make_pytorch_results.py stored."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.sessions import run

STORED = dict(np.load(Path(__file__).with_name("pytorch_results.npz")))


@pytest.mark.parametrize("attributes", [key for key in STORED if key.startswith("{")])
def test_interpolate(attributes):
    wanted, options = STORED[attributes], json.loads(attributes)
    x = STORED[f"x{wanted.ndim}"]
    channels_last = run("interpolate", x=np.moveaxis(x, 1, -1), channels_last=True, **options)["out"]
    for got in (run("interpolate", x=x, **options)["out"], np.moveaxis(channels_last, -1, 1)):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)
