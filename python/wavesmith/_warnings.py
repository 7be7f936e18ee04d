"""The categories of Wavesmith's warnings."""


class ModelWarning(UserWarning):
    """A figure that a program takes for a measured time comes from the timing model."""
