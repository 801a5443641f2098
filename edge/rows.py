"""Arrays with a row for each badge, stream or wearer. A reload adds rows at the end, and moves none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def grown(array: NDArray[Any], rows: int, fill: float = 0) -> NDArray[Any]:
    return np.concatenate([array, np.full((rows - len(array), *array.shape[1:]), fill, array.dtype)])
