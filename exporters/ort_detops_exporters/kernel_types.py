"""The element types for which ONNX Runtime has a CPU kernel, in every release from 1.17 on.

ONNX allows far more, and a file that uses one of the others passes the checker and then fails to load.
"""

from typing import Any

import numpy as np

_KERNELS = {
    "float32": """Acos Acosh Asin Asinh Atan Atanh AveragePool Celu Conv ConvTranspose Cos Cosh Det Elu Erf
        GlobalAveragePool GlobalMaxPool GridSample HardSigmoid InstanceNormalization LRN LeakyRelu PRelu Selu
        Sinh Softplus Softsign Tan""",
    "float32 float64": """Ceil DepthToSpace Exp Floor Gemm IsInf Log LogSoftmax Reciprocal Round Sigmoid Sin
        Softmax SpaceToDepth Sqrt Tanh""",
    "float32 float64 int32": "ArgMax ArgMin ReduceMean Relu",
    "float32 float64 int64": "Trilu Unique",
    "float32 float64 int32 int64": """Add Clip CumSum Div Einsum Greater GreaterOrEqual Less LessOrEqual
        MatMul Max Min Mul Neg Pow Range ReduceLogSumExp ReduceMax ReduceMin ReduceSum ReduceSumSquare Sub
        TopK Where""",
    "float32 float64 int32 int64 bool": "Equal Pad",
    "float32 float64 int32 int64 int16 int8 uint8": "Abs Mod Sign",
    "float32 int32 int64": "ReduceL2 ReduceProd",
    "float32 int32 int64 bool": "NonZero",
    "float32 int32 uint8": "Resize",
}
KERNEL_TYPES = {
    op_type: types.split() for types, op_types in _KERNELS.items() for op_type in op_types.split()
}
_SUBSTITUTES = ("int32", "int64", "float64", "float32")  # For integers, the least lossy first.


def working_type(op_type: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to compute in: `dtype` if it has a kernel, else a wider one, or else float32."""
    available = KERNEL_TYPES.get(op_type)
    if available is None or dtype.name in available or dtype == np.float16:  # The runtime widens that itself.
        return dtype
    wider = (name for name in _SUBSTITUTES if name in available and np.can_cast(dtype, name))
    return np.dtype(next(wider, "float32"))
