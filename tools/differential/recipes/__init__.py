"""Each recipe draws one call of Paddle's API, from all that the call accepts. Importing fills `RECIPES`.

A recipe may draw what Paddle refuses, which costs another draw. It must not draw what Paddle leaves
undefined, such as an index out of range or the order of ties.
"""

from . import arithmetic, control_flow, detection, indexing, layers, layout, old_ops, reduction  # noqa: F401
