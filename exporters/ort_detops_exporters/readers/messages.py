"""The fields of Paddle's protobuf messages that we read. The library skips all others."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# name: (number, type). A "*" marks a repeated field. Enums are read as integers.
_MESSAGES = {
    "Program": {"blocks": (1, "Block*"), "version": (4, "Version")},
    "Version": {"version": (1, "int64")},
    "Block": {"vars": (3, "Var*"), "ops": (4, "Op*")},
    "Var": {"name": (1, "bytes"), "type": (2, "VarType"), "persistable": (3, "bool")},
    "VarType": {"kind": (1, "int32"), "tensor": (3, "LodTensor"), "array": (4, "LodTensor")},
    "LodTensor": {"desc": (1, "TensorDesc"), "lod_level": (2, "int32")},
    "TensorDesc": {"dtype": (1, "int32"), "dims": (2, "int64*")},
    "Op": {"inputs": (1, "Slot*"), "outputs": (2, "Slot*"), "type": (3, "bytes"), "attrs": (4, "Attr*")},
    "Slot": {"name": (1, "bytes"), "variables": (2, "bytes*")},
    "Scalar": {"kind": (1, "int32"), "bool": (2, "bool"), "int": (3, "int64"), "float": (4, "double")},
    "Attr": {
        "name": (1, "bytes"),
        "kind": (2, "int32"),
        "int": (3, "int32"),
        "float": (4, "float"),
        "string": (5, "bytes"),
        "ints": (6, "int32*"),
        "floats": (7, "float*"),
        "strings": (8, "bytes*"),
        "bool": (10, "bool"),
        "bools": (11, "bool*"),
        "block": (12, "int32"),
        "long": (13, "int64"),
        "blocks": (14, "int32*"),
        "longs": (15, "int64*"),
        "doubles": (16, "double*"),
        "variable": (17, "bytes"),
        "variables": (18, "bytes*"),
        "double": (19, "double"),
        "scalar": (20, "Scalar"),
        "scalars": (21, "Scalar*"),
    },
}


def _pool() -> descriptor_pool.DescriptorPool:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="paddle.proto", package="paddle")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelling) in fields.items():
            kind = spelling.rstrip("*")
            label = field.LABEL_REPEATED if spelling.endswith("*") else field.LABEL_OPTIONAL
            added = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".paddle.{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()
ProgramMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("paddle.Program"))
TensorDescMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("paddle.TensorDesc"))
