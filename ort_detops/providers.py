"""Which of ONNX Runtime's execution providers run a model, and with what options."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ort_detops.domain import OPS
from ort_detops.errors import DetopsError

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_SUFFIX = "executionprovider"
_KNOWN = {"cpu": CPU, "cuda": CUDA, "tensorrt": TENSORRT}
_CUDNN_FILES = ("libcudnn.so.9", "libcudnn.so.8", "libcudnn.so")
_EXCLUDED = "trt_op_types_to_exclude"

ProviderOptions = Mapping[str, str | int | float | bool]


@dataclass(frozen=True)
class Provider:
    """A device together with its provider's options. It goes wherever a device's name does."""

    device: str
    """Such as "cpu", "cuda", "cuda:1", "tensorrt", "openvino" or "CoreMLExecutionProvider"."""
    options: ProviderOptions = field(default_factory=dict)

    @classmethod
    def of(cls, device: str | Provider, options: ProviderOptions | None = None) -> Provider:
        own = device if isinstance(device, Provider) else cls(device)
        return cls(own.device, {**own.options, **(options or {})})

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"\s*[A-Za-z]\w*(:\d{1,9})?\s*", self.device):
            raise DetopsError(f"device must look like 'cpu', 'cuda' or 'cuda:1', got {self.device!r}")

    def __str__(self) -> str:
        return self.device

    @property
    def kind(self) -> str:
        """Such as "cuda"."""
        return self.device.strip().partition(":")[0].lower().removesuffix(_SUFFIX)

    @property
    def uses_cuda(self) -> bool:
        return self.kind in ("cuda", "tensorrt")

    def chain(self, available: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
        """The providers with their options, in the order in which they get to take nodes."""
        name = self._name_among(available)
        number = self.device.strip().partition(":")[2]
        given = {
            key: str(int(each) if isinstance(each, bool) else each) for key, each in self.options.items()
        }
        options = ({"device_id": str(int(number))} if number else {}) | given
        if name == CPU:
            if options:
                raise DetopsError(f"the CPU takes no device number or provider options, got {options}")
            return [(CPU, {})]
        # By default cuDNN tries every method at each new shape, and photos that keep their ratio have many.
        cuda = {"cudnn_conv_algo_search": "HEURISTIC"}
        if name == CUDA:
            return [(CUDA, cuda | options), (CPU, {})]
        if name != TENSORRT:
            return [(name, options), (CPU, {})]
        # TensorRT's parser ignores the domain, and would take our RoiAlign for ONNX's.
        excluded = ",".join(filter(None, [*OPS, options.get(_EXCLUDED)]))
        shared = {key: options[key] for key in ("device_id", "user_compute_stream") if key in options}
        return [(TENSORRT, options | {_EXCLUDED: excluded}), (CUDA, cuda | shared), (CPU, {})]

    def _name_among(self, available: Sequence[str]) -> str:
        names = {name.lower().removesuffix(_SUFFIX): name for name in available}
        if self.kind in names:
            return names[self.kind]
        if self.kind in _KNOWN:
            raise DetopsError(
                f"this ONNX Runtime has no {_KNOWN[self.kind]}; "
                "uninstall onnxruntime and install onnxruntime-gpu"
            )
        others = ", ".join(repr(kind) for kind in names if kind not in _KNOWN) or "it has none"
        raise DetopsError(
            f"device must be 'cpu', 'cuda', 'tensorrt' or another provider of this ONNX Runtime ({others}), "
            f"got {self.device!r}"
        )


def check_cudnn() -> None:
    """The CUDA provider starts without cuDNN, and would fail only at the first convolution of a run."""
    for name in _CUDNN_FILES:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return
    raise DetopsError(
        "the model's convolutions need cuDNN, which can't be loaded: "
        "pip install 'onnxruntime-gpu[cuda,cudnn]', or put libcudnn.so.9 on LD_LIBRARY_PATH"
    )
