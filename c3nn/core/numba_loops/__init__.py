"""The engine's inner loops for a CPU, each one pass through cache. `torch_loops` defines them."""

from c3nn.core.numba_loops.powers import empty_like as empty_like
from c3nn.core.numba_loops.powers import lower_powers as lower_powers
from c3nn.core.numba_loops.powers import profile as profile
from c3nn.core.numba_loops.powers import raise_powers as raise_powers
from c3nn.core.numba_loops.series import expand as expand
from c3nn.core.numba_loops.series import expand_back as expand_back
from c3nn.core.numba_loops.series import under_taps as under_taps
from c3nn.core.numba_loops.spectra import add_cross as add_cross
from c3nn.core.numba_loops.spectra import cross as cross
from c3nn.core.numba_loops.spectra import mix as mix
from c3nn.core.numba_loops.spectra import room_for_spectra as room_for_spectra
from c3nn.core.numba_loops.spectra import transform as transform
from c3nn.core.numba_loops.spectra import transform_back as transform_back
from c3nn.core.threads import side_by_side

WORKING_SET = 2**20  # numbers in one chunk's planes: few enough to stay in cache
CHUNKS = 8  # in a task
MOST_MAPS = 64  # in a task, so that a batch of small maps is still shared among threads
KEPT = 2**27  # numbers in the spectra that one call may keep for its backward pass

run = side_by_side
