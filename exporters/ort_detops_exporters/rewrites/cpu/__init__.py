"""The rules of the target `cpu`, which hand convolutions to `ChannelsLastConv`.

Each convolution first gets a Transpose on either side. These then move down the graph until they meet and
cancel, so that whole runs of layers keep their channels last. Each convolution then takes in what follows.
"""

from .convolutions import channels_last_conv, folded_norm, separable_conv
from .epilogues import fused_epilogue
from .gains import no_gain
from .group_norms import channels_last_group_norm
from .layout import sunk_transpose, thin_prior_input

__all__ = ["CPU_RULES", "no_gain"]

CPU_RULES = (
    folded_norm,
    channels_last_conv,
    channels_last_group_norm,
    sunk_transpose,
    thin_prior_input,
    fused_epilogue,
    separable_conv,
)
