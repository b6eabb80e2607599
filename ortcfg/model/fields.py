"""The field numbers of the ONNX messages that ortcfg reads or writes."""


class ModelProto:
    IR_VERSION, GRAPH, OPSET_IMPORT, METADATA_PROPS, FUNCTIONS = 1, 7, 8, 14, 25


class OperatorSetId:
    VERSION = 2


class Function:
    NODE = 7


class Graph:
    NODE, NAME, INITIALIZER, INPUT, OUTPUT = 1, 2, 5, 11, 12


class Tensor:
    NAME, EXTERNAL_DATA = 8, 13


class Node:
    INPUT, OUTPUT, OP_TYPE, ATTRIBUTE, DOMAIN = 1, 2, 4, 5, 7


class Attribute:
    NAME, INTEGER, GRAPH, TYPE = 1, 3, 6, 20


class ValueInfo:
    NAME, TYPE = 1, 2


class Type:
    TENSOR, SEQUENCE = 1, 4


class TensorType:
    ELEMENT, SHAPE = 1, 2


class SequenceType:
    ELEMENT = 1


class Shape:
    DIMENSION = 1


class Dimension:
    SIZE, NAME = 1, 2


class KeyValue:
    KEY, VALUE = 1, 2
