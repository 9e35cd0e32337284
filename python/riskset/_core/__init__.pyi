from typing import ClassVar

from . import cox as cox
from . import design as design
from . import metrics as metrics
from . import penalized as penalized
from . import smoothing as smoothing

class InstructionSet:
    baseline: ClassVar[InstructionSet]
    avx2: ClassVar[InstructionSet]
    avx512: ClassVar[InstructionSet]

def best_instruction_set() -> InstructionSet: ...
def use_instruction_set(instructions: InstructionSet, /) -> None: ...
