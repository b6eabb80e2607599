"""Telling the masks in an output, such as a logit of -1e9, from its ordinary values."""

import numpy as np

# Masks are written as -1000 or lower, and a score may be added to one. A positive mask must be
# larger, because pixel coordinates and the outliers of activations reach the thousands.
_NEGATIVE_MASK, _POSITIVE_MASK = -900, 9000
_GAP = 20  # A mask is at least this many times as large as every ordinary value.
_ALIKE = 1.1  # Positive masks are within this factor of each other.


def masks_in(values: np.ndarray) -> np.ndarray:
    """Which of these finite values are masks: huge, and far from all the ordinary ones.

    How many they are plays no part, because a decoder may mask all of its tokens but one.
    """
    sizes = np.abs(values)
    is_mask = np.zeros(values.shape, bool)
    could_be_mask = (values <= _NEGATIVE_MASK) | (values >= _POSITIVE_MASK)
    if not could_be_mask.any():
        return is_mask
    distinct = np.unique(sizes)
    below_gaps = distinct[:-1][distinct[1:] / _GAP >= distinct[:-1]]
    # One output may have masks of several sizes, such as -1e4 and -1e9. The largest go first.
    for below in below_gaps[::-1]:
        above = (sizes > below) & ~is_mask
        if not could_be_mask[above].all():
            break
        # A ReLU also gives large values beside zeros, and those are not masks.
        are_alike = below > 0 and sizes[above].max() / _ALIKE <= sizes[above].min()
        if (values[above] > 0).any() and not are_alike:
            break
        is_mask |= above
    return is_mask
