"""The weights in an ONNX file. The `onnx` package would take longer to import than several cores take to segment."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from spanflow.arrays import Array

# The numbers that onnx.proto gives to a model's graph, a graph's initializers, and a tensor's fields.
_GRAPH, _INITIALIZER = 7, 5
_DIMS, _DATA_TYPE, _NAME, _RAW_DATA = 1, 2, 8, 9
_FLOAT = 1


def _fields(message: bytes) -> dict[int, list[Any]]:
    found = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        found[field.field_number].append(field.data)
    return found


def read_tensors(path: Path) -> dict[str, Array]:
    """Those of single precision that are stored as PyTorch stores them. Raises ValueError if it is no ONNX file."""
    try:
        (graph,) = _fields(path.read_bytes())[_GRAPH]
        return {
            tensor[_NAME][0].decode(): np.frombuffer(tensor[_RAW_DATA][0], "<f4").reshape(tensor[_DIMS])
            for tensor in map(_fields, _fields(graph)[_INITIALIZER])
            if tensor[_DATA_TYPE] == [_FLOAT] and tensor[_NAME] and tensor[_RAW_DATA]
        }
    except (DecodeError, TypeError) as error:
        raise ValueError(error) from error
