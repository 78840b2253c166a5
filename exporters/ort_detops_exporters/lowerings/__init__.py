"""One lowering for each Paddle op. Importing this package fills `registry.LOWERINGS`.

A keyword's default is the value that Paddle uses when an old graph lacks the attribute.
"""

from . import (  # noqa: F401
    activations,
    convolution,
    counting,
    creation,
    detection,
    elementwise,
    grids,
    indexing,
    layout,
    linear,
    lod,
    normalization,
    pooling,
    quantization,
    reduction,
    resampling,
    running,
    slicing,
    sorting,
    tensor_arrays,
)
