"""The posterior: priors, the Wiener update, and its closed form for homogeneous points."""

from .closed_form import HomogeneousPosterior, homogeneous_posterior
from .priors import MatrixNormal, Near, NearlyAffine

__all__ = ["HomogeneousPosterior", "MatrixNormal", "Near", "NearlyAffine", "homogeneous_posterior"]
