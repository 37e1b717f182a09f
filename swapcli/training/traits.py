"""Finding the directions in a recogniser's features along which people differ most: Fisher's discriminants."""

from collections.abc import Sequence

import numpy as np
import torch

from swapcli.networks.traits import TRAITS, Traits

_COMPONENTS = 1500  # of the features, among which the traits are sought


def fit_traits(features: np.ndarray, widths: Sequence[int], albums: Sequence[np.ndarray]) -> Traits:
    """`features` is (N, D), made of parts of these `widths`. Each album lists the rows of one person."""
    rows = torch.from_numpy(features[np.concatenate(albums)]).float()
    mean = rows.mean(0)
    balance = torch.cat([part.var(0).sum().rsqrt().expand(part.shape[1]) for part in rows.split(list(widths), 1)])
    repeats = len(rows) - len(albums)  # with too few for each component, some would seem never to vary by chance
    axes = torch.svd_lowrank(rows.sub_(mean).mul_(balance), min(_COMPONENTS, len(mean), repeats // 2), niter=1)[2]
    reduced = (rows @ axes).double()
    apart = torch.cat([album - album.mean(0) for album in reduced.split([len(album) for album in albums])])
    variance, directions = torch.linalg.eigh(apart.T @ apart / repeats)
    whiten = directions * (variance + 0.01 * variance.mean()).rsqrt()
    total, widest = (each.flip(-1)[..., :TRAITS] for each in torch.linalg.eigh((reduced @ whiten).T.cov()))
    axes = balance[:, None] * axes @ (whiten @ widest * total.rsqrt()).float()
    return Traits(mean, axes, (1 - 1 / total).clamp_min(0.01).float())
