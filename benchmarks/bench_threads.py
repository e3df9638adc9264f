"""Small fits with the threads that a user gets, beside the same fits on one thread."""

from functools import partial

from sklearn.datasets import load_digits, make_moons
from threadpoolctl import ThreadpoolController
from timing import race

from metricbook import RVMLCV, TransferMetric, TransportMap
from metricbook.baselines import ITML, LMNN, SCML, LocalSCML

if __name__ == "__main__":
    X, y = (array[:600] for array in load_digits(return_X_y=True))
    source, target = (make_moons(300, noise=0.1, random_state=seed)[0] for seed in (0, 1))
    fits = {
        "kernel RVMLCV": partial(RVMLCV(kernel="rbf").fit, X, y),
        "TransferMetric": partial(TransferMetric().fit, X[:300], y[:300]),
        "TransportMap": partial(TransportMap().fit, source, X_target=target[:, ::-1]),
        "LMNN": partial(LMNN().fit, X, y),
        "ITML": partial(ITML(random_state=0).fit, X, y),
        "SCML": partial(SCML(random_state=0).fit, X, y),
        "LocalSCML": partial(LocalSCML(random_state=0).fit, X, y),
    }
    on_one_thread = ThreadpoolController().wrap(limits=1)
    for name, fit in fits.items():
        race(f"{name}, with one thread as the peer", fit, on_one_thread(fit))
