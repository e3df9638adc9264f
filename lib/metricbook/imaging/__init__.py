"""The thesis's applications to images.

Colour differences and segmentation are explained in :doc:`/chapters/colour`, and seamless cloning
in :doc:`/chapters/transport-applications`. Colours lie along an array's last axis, and pairs of
them have shape (n, 2, 3).

The same step in RGB can look large or small:

>>> pairs = [[[0, 0, 0], [20, 0, 0]], [[0, 255, 0], [20, 255, 0]]]
>>> delta_e00(srgb_to("Lab", pairs)).round(1)
array([7.7, 0.2])
"""

from metricbook.imaging.camera import simulate_colour_pairs
from metricbook.imaging.cloning import seamless_clone
from metricbook.imaging.colour_difference import delta_e00, euclidean, mean_error, srgb_to, stress
from metricbook.imaging.segment_scores import boundary_displacement_error, probabilistic_rand_index
from metricbook.imaging.segmentation import segment, segment_levels

__all__ = [
    "boundary_displacement_error",
    "delta_e00",
    "euclidean",
    "mean_error",
    "probabilistic_rand_index",
    "seamless_clone",
    "segment",
    "segment_levels",
    "simulate_colour_pairs",
    "srgb_to",
    "stress",
]
