"""The rules of the target `cpu`, which hand convolutions to `ChannelsLastConv`.

Each convolution first gets a Transpose on either side. These then move down the graph until they meet and
cancel, so that whole runs of layers keep their channels last. Each convolution then takes in what follows.
"""

from .convolutions import channels_last_conv, folded_norm
from .epilogues import fused_epilogue
from .layout import sunk_transpose

CPU_RULES = (folded_norm, channels_last_conv, sunk_transpose, fused_epilogue)
