"""The example pair. Both portraits are in the public domain.

astronaut.jpg: Eileen Collins, by NASA, as scikit-image ships it.
grace_hopper.jpg: Grace Hopper, by James S. Davis for the US Navy, as matplotlib ships it.
"""

from pathlib import Path

SOURCE = Path(__file__).with_name("astronaut.jpg")
TARGET = Path(__file__).with_name("grace_hopper.jpg")
