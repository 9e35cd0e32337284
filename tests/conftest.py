import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from riskset import _core

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

INSTRUCTION_SETS = [
    instructions
    for instructions in _core.InstructionSet.__members__.values()
    if instructions.value <= _core.best_instruction_set().value
]


@pytest.fixture(params=INSTRUCTION_SETS, ids=lambda instructions: instructions.name)
def instruction_set(request):
    """Runs a test once for each variant of the vectorised kernels that this CPU has."""
    _core.use_instruction_set(request.param)
    yield
    _core.use_instruction_set(_core.best_instruction_set())
