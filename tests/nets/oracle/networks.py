"""The plain networks by name. Each is built from a feature width and a number of classes."""

from tests.nets.oracle.c2f import C2fTcn
from tests.nets.oracle.tcns import Asrf, MsTcn, MsTcn2
from tests.nets.oracle.transformers import AsFormer, CetNet

PLAIN = {
    "mstcn2": MsTcn2,
    "asrf": Asrf,
    "c2f-tcn": C2fTcn,
    "cetnet": CetNet,
    "mstcn": MsTcn,
    "asformer": AsFormer,
}
