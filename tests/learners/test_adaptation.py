import numpy as np
import pytest
from numpy.testing import assert_array_equal
from ot import da

from metricbook import AdaptedClassifier, TransportMap
from metricbook.datasets import make_rotated_moons

X, y = make_rotated_moons(80, 0, 0)
TARGET, _ = make_rotated_moons(80, 40, 1)
TEST = make_rotated_moons(300, 0, 2)


@pytest.mark.parametrize("adapter", [TransportMap(), da.EMDTransport(), da.SinkhornTransport(0.1)])
def test_adapting_undoes_a_shift(adapter):
    # Along this direction, the whole target lands beyond one of the source's moons.
    shift = np.array([2, -2])
    target, test = make_rotated_moons(80, 0, 1)[0] + shift, (TEST[0] + shift, TEST[1])
    assert AdaptedClassifier(adapter).fit(X, y).score(*test) < 0.7
    assert AdaptedClassifier(adapter).fit(X, y, X_target=target).score(*test) > 0.95


def test_a_label_of_minus_one_means_nothing_to_pot():
    model = AdaptedClassifier(da.SinkhornL1l2Transport(reg_e=0.5, reg_cl=1))
    expected = model.fit(X, y, X_target=TARGET).adapter_.coupling_
    assert_array_equal(model.fit(X, 2 * y - 1, X_target=TARGET).adapter_.coupling_, expected)
    assert model.classes_.tolist() == [-1, 1]
