"""Each op in plain NumPy, from its reference page. They take the builder's arguments, with no defaults."""

import numpy as np

from support.definitions import boxes, images, maps, pooling, priors, proposals, rotated, suppression, targets
from support.sessions import OPS_BY_BUILDER, name_outputs

_MODULES = boxes, images, maps, pooling, priors, proposals, rotated, suppression, targets


def _widened(tensor):
    if isinstance(tensor, list):
        return [_widened(item) for item in tensor]
    return tensor.astype(np.float32) if tensor is not None and tensor.dtype == np.float16 else tensor


def define(name, **arguments):
    """What an op must return, by output name. Floats are computed from float32 and rounded at the end."""
    op = OPS_BY_BUILDER[name]
    function = next(getattr(module, name) for module in _MODULES if hasattr(module, name))
    given = {spec.name: _widened(arguments.get(spec.name)) for spec in op.inputs}
    for attr in op.attrs:
        value = arguments.get(attr.name, attr.default)
        given[attr.name] = np.float32(value) if attr.kind is float else value
    given.pop("trust_counts", None)  # It changes no result.
    first = arguments[op.inputs[0].name]
    same = (first[0] if isinstance(first, list) else first).dtype
    dtypes = {spec.name: (*spec.types.value, same)[0] for spec in op.outputs}
    with np.errstate(all="ignore"):
        results = name_outputs(name, function(**given))
        return {key: np.asarray(array).astype(dtypes[key.split(".")[0]]) for key, array in results.items()}
