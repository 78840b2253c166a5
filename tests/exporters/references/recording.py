"""What the recording scripts share. They run under any Paddle, and so under Python 3.7 too."""

import io
import json
import lzma

import numpy as np
import paddle
import seeded

from tools.call_stacks import without_call_stacks

VERSION = ".".join(paddle.__version__.split(".")[:2])


def to_static(function, spec):
    return paddle.jit.to_static(
        function, input_spec=spec, **({"full_graph": True} if VERSION >= "2.6" else {})
    )


def save_detector(path, graph, seeds, family, run):
    """`run` gives Paddle's results for some feeds. `seeds` has the arguments of each `seeded.weights`.

    In the copy of the weights file, each seeded tensor is blanked out, and "seeds" says how to fill it in.
    """
    entries = {graph.name: without_call_stacks(graph.read_bytes()), "size": np.array(family["size"])}
    for case in family.get("cases", seeded.CASES):
        try:
            results = run(seeded.feeds(case, *family["size"], VERSION))
        except Exception as error:
            if case == "one":
                raise
            print(f"Paddle cannot run the batch {case}: {error}")  # Many graphs were written for one image.
            break
        entries.update({f"{case}/{index}": result for index, result in enumerate(results)})
        print(case, [result.shape for result in results])
    content = graph.with_suffix(".pdiparams").read_bytes()
    blanked, places = bytearray(content), []
    for arguments in seeds:
        tensor = seeded.weights(*arguments).tobytes()
        offset = content.find(tensor)
        if len(tensor) > 16 and offset >= 0:
            blanked[offset : offset + len(tensor)] = bytes(len(tensor))
            places.append([offset, *arguments])
    save_archive(path, {**entries, "weights": bytes(blanked), "seeds": json.dumps(places).encode()})


def save_archive(path, entries):
    """Bytes and arrays as an .npz file, compressed as a whole."""
    content = io.BytesIO()
    np.savez(
        content, **{k: np.frombuffer(v, np.uint8) if isinstance(v, bytes) else v for k, v in entries.items()}
    )
    path.write_bytes(lzma.compress(content.getvalue(), preset=3))
