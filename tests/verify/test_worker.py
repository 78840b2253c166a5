import sys
from contextlib import closing

import pytest

from ort_detops.verify.worker import PaddleError, Worker

CRASHING = """
import json, os, sys
print("{}", flush=True)
for request in map(json.loads, sys.stdin):
    if request["batch"] > 1:
        os.write(2, b"FatalError: `Segmentation fault` is detected\\nand more lines\\n")
        os._exit(139)
    print(json.dumps(request), flush=True)
"""


def test_a_crash_is_named_and_the_next_request_gets_a_new_process():
    with closing(Worker([sys.executable, "-c", CRASHING])) as worker:
        with pytest.raises(PaddleError, match=r"`Segmentation fault` is detected$"):
            worker.ask(batch=2)
        assert worker.ask(batch=1) == {"batch": 1}
    assert not worker.folder.exists()
