import io
from base64 import b64decode

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from metricbook.book import citable


def test_text_beyond_a_figures_edge_is_not_clipped(monkeypatch):
    shown = []
    monkeypatch.setattr(citable, "display", lambda data, **options: shown.append(data))
    fig = Figure(figsize=(2, 1))
    fig.text(0.5, 0.5, "a label that runs far off the figure")
    citable.figure(fig, "fig-a", "A.", None)
    pixels = plt.imread(io.BytesIO(b64decode(shown[0]["image/png"])))
    assert pixels.shape[1] > 2.5 * pixels.shape[0]
    assert (pixels[:, -1] == 1).all()
