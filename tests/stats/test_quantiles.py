import numpy as np
import pytest

from spanflow.stats.quantiles import row_quantiles


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("cells", [1, 2, 21, 500])
@pytest.mark.parametrize("share", [0, 0.5, 0.85, 1, np.array([0.5, 0.99])])
def test_equals_numpy_to_the_last_digit(cells, share):
    rng = np.random.default_rng(cells)
    values = rng.normal(size=(6, cells)).round(2)
    values[rng.random(values.shape) < np.linspace(0, 1, 6)[:, None]] = np.nan
    np.testing.assert_array_equal(row_quantiles(values, share), np.nanquantile(values, share, axis=1))


def test_rows_without_cells_have_none():
    assert np.isnan(row_quantiles(np.empty((3, 0)), 0.5)).all()
