"""The plain networks by name. Each is built from a feature width and a number of classes."""

from benchmarks.baseline.c2f import C2fTcn
from benchmarks.baseline.tcns import Asrf, MsTcn, MsTcn2
from benchmarks.baseline.transformers import AsFormer, CetNet

PLAIN = {
    "mstcn2": MsTcn2,
    "asrf": Asrf,
    "c2f-tcn": C2fTcn,
    "cetnet": CetNet,
    "mstcn": MsTcn,
    "asformer": AsFormer,
}
