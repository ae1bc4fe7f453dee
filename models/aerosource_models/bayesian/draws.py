"""Posterior draws in the input's units, with the sources in the same order in every chain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.bayesian.diagnostics import Convergence, convergence
from aerosource_models.bayesian.problem import Anchors, Problem
from aerosource_models.pmf.rotation import ends_around, on_same_sums

CHAINS = 4
STEADY = 0.1  # coefficient of variation of a profile's sum, up to which each draw is divided by its own


@dataclass(frozen=True)
class Draws:
    """The draws of a Bayesian fit, without those of the warm-up.

    Attributes
    ----------
    profiles : numpy.ndarray
        Chains × draws × sources × species, scaled as in `Posterior`.
    contributions : numpy.ndarray
        Chains × draws × samples × sources.
    inflation : numpy.ndarray
        Chains × draws. The factor κ by which the noise exceeds the stated uncertainties.
    """

    profiles: Matrix
    contributions: Matrix
    inflation: Matrix

    @cached_property
    def convergence(self) -> Convergence:
        """The convergence of every entry of the profiles and contributions.

        Their product is not judged, because it is the same for chains that differ by a rotation.
        """
        return convergence(self.profiles, self.contributions)

    def joined(self, later: Self) -> Self:
        """Return these draws, followed in each chain by the `later` ones."""
        return type(self)(
            *(np.concatenate(pair, axis=1) for pair in zip(self._tables, later._tables, strict=True))
        )

    def halved(self) -> Self:
        """Return every second draw, ending with the last."""
        return type(self)(*(table[:, ::-2][:, ::-1].copy() for table in self._tables))

    def of_chains(self, chosen: Mask) -> Self:
        """Return the draws of the `chosen` chains."""
        return type(self)(*(table[chosen] for table in self._tables))

    def pooled(self, count: int | None = None) -> tuple[Matrix, Matrix]:
        """Return the contributions and profiles of all chains, or an even sample of `count` draws."""
        g, f = (each.reshape(-1, *each.shape[2:]) for each in (self.contributions, self.profiles))
        chosen = slice(None) if count is None else np.linspace(0, len(f) - 1, count).astype(int)
        return g[chosen], f[chosen]

    @property
    def _tables(self) -> tuple[Matrix, Matrix, Matrix]:
        return self.profiles, self.contributions, self.inflation

    def orders(self, free: Mask, like: Self | None = None) -> Indices:
        """Return, for each chain, the order that matches its sources to the first chain's, sorted by mass.

        Parameters
        ----------
        free
            For each source, whether it may change its place. An anchored source may not.
        like
            If given, its first chain is matched instead, in the order that it has.
        """
        f, g, places = self.profiles.mean(axis=1), self.contributions.mean(axis=1), np.flatnonzero(free)
        own_f, own_g = (like or self).profiles[0].mean(axis=0), (like or self).contributions[0].mean(axis=0)
        mass, units = own_g.mean(axis=0) * own_f.sum(axis=1), own_g.mean(axis=0) @ own_f
        first = places if like else places[np.argsort(-mass[places], kind="stable")]
        orders = np.tile(np.arange(len(free)), (len(f), 1))
        for chain, order in enumerate(orders):
            order[places] = places[
                match_sources(
                    own_g[:, first], own_f[first] / units, g[chain][:, places], f[chain, places] / units
                )
            ]
        return orders

    def aligned(self, free: Mask, like: Self | None = None) -> Self:
        """Return the draws with each chain's sources in the order that `orders` gives."""
        orders = self.orders(free, like)
        return type(self)(
            np.array([own[:, order] for own, order in zip(self.profiles, orders, strict=True)]),
            np.array([own[:, :, order] for own, order in zip(self.contributions, orders, strict=True)]),
            self.inflation,
        )


@dataclass(frozen=True)
class Mode:
    """A solution on which some chains settled, and which weighs less than the one that they were moved to.

    Attributes
    ----------
    weight : float
        Its estimated share of the posterior. The less sure the estimate, the nearer it is to an even share.
    draws : Draws
        Those of the chains that were there, with each source in the place of the one most like it.
    """

    weight: float
    draws: Draws


@dataclass(frozen=True)
class Posterior:
    """The result of a Bayesian fit. Check ``convergence.reached`` before using its numbers.

    A free profile sums to 1, so its contributions are in the unit of the values. An anchored profile has
    its anchor's sum over the species that the anchor states. Given contributions keep their scale.

    Attributes
    ----------
    draws : Draws
        The draws of all four chains.
    iterations : int
        How many iterations each chain made, with its warm-up.
    rotations : numpy.ndarray or None
        Rotations of the sources with no anchor that fit as well, from `pmf.rotation.draw_rotations`. The
        priors choose among these, and are too sure of their choice, so the intervals take them in. None if
        nothing can rotate.
    other_modes : tuple of Mode
        The lighter solutions on which chains had settled, the heaviest first. The draws and the means
        describe none of them, but the intervals take them in, each by its weight.
    summed : numpy.ndarray or None
        The species that count in a free profile's sum, if not all do.
    """

    draws: Draws
    iterations: int
    rotations: Matrix | None = None
    other_modes: tuple[Mode, ...] = ()
    summed: Mask | None = None

    @property
    def convergence(self) -> Convergence:
        """The worst R̂ and effective sample size among all entries of the profiles and contributions."""
        return self.draws.convergence

    @cached_property
    def profiles(self) -> Matrix:
        """The mean of the profiles, and the ends of their 90% intervals: 3 × sources × species."""
        return _summary(self.draws.profiles, [f for _, f in self.plausible])

    @cached_property
    def contributions(self) -> Matrix:
        """The mean of the contributions, and the ends of their 90% intervals: 3 × samples × sources."""
        return _summary(self.draws.contributions, [g for g, _ in self.plausible])

    @cached_property
    def plausible(self) -> list[tuple[Matrix, Matrix]]:
        """Sets of contributions and profiles, each with a first axis of draws. An interval spans theirs.

        One is the draws of all chains. One adds those of the `other_modes` by their weights. One is an even
        sample of the draws, each rotated by one of the `rotations`.
        """
        sets = [self.draws.pooled()]
        if self.other_modes:
            count = len(sets[0][0]) / self.weight
            others = [mode.draws.pooled(round(count * mode.weight)) for mode in self.other_modes]
            g, f = (np.concatenate(tables) for tables in zip(*sets, *others, strict=True))
            sets.append((g, f))
        if self.rotations is not None:
            g, f = self.draws.pooled(len(self.rotations))
            rotations = on_same_sums(
                self.rotations, f, np.ones(f.shape[2]) if self.summed is None else self.summed.astype(float)
            )
            sets.append((np.maximum(g @ np.linalg.inv(rotations), 0), np.maximum(rotations @ f, 0)))
        return sets

    @property
    def moved_chains(self) -> int:
        """How many chains had settled in the `other_modes`, and were moved from there."""
        return min(sum(len(mode.draws.profiles) for mode in self.other_modes), CHAINS)

    @property
    def weight(self) -> float:
        """The estimated share of the posterior that the `draws` describe, among the modes that were found."""
        return 1 - sum(mode.weight for mode in self.other_modes)

    @property
    def inflation(self) -> float:
        """The mean factor by which the noise exceeds the stated uncertainties; near 1 if they are right."""
        return float(self.draws.inflation.mean())


def _summary(draws: Matrix, plausible: list[Matrix]) -> Matrix:
    mean = draws.reshape(-1, *draws.shape[2:]).mean(axis=0, dtype=float)
    return np.array([mean, *ends_around(mean, *plausible)])


def match_sources(g: Matrix, f: Matrix, other_g: Matrix, other_f: Matrix) -> Indices:
    """Return, for each source of one solution, the index of its match in another.

    This is the Hungarian method on the Manhattan distance between the sources' parts of G·F, as in
    Rusanen et al. (2024).

    Parameters
    ----------
    g, other_g
        The contributions of the two solutions, samples × sources.
    f, other_f
        Their profiles, sources × species. Scale the species first, or the largest decides alone.
    """
    distance = [
        [np.abs(np.outer(g[:, k], f[k]) - np.outer(other_g[:, i], other_f[i])).sum() for i in range(len(f))]
        for k in range(len(f))
    ]
    return scipy.optimize.linear_sum_assignment(np.reshape(distance, (len(f), len(f))))[1]


@dataclass(frozen=True)
class Scale:
    """How the sampler's H and W become contributions and profiles in the input's units.

    A free profile sums to 1. An anchored one sums to what its anchor does, over the same species. Given
    contributions stay as they were given. With mixed units a sum may depend on one entry that is barely
    known, and the product of the means would then be far from the fit; such a source is scaled by its
    mean sum.

    Attributes
    ----------
    units
        Each species' scale, in the input's unit.
    weights
        Sources × species. Each finished profile has a weighted sum of 1.
    given_mean
        The mean of each source's given contributions, if there are any.
    free
        Which sources have neither an anchor nor given contributions.
    """

    units: Vector
    weights: Matrix
    given_mean: Vector | None
    free: Mask

    @classmethod
    def of(
        cls, problem: Problem, anchors: Anchors | None, given: Matrix | None, summed: Mask | None = None
    ) -> Self:
        """Return the scale of a `problem`. The other parameters are those of `fitting.fit_bayesian`."""
        weights, held = (
            np.ones(problem.anchor.shape) * (True if summed is None else summed),
            problem.anchor_weight > 0,
        )
        for k in np.flatnonzero(held.any(axis=1)) if anchors else ():
            assert anchors
            anchor, counted = np.nan_to_num(anchors.values[k]), held[k] * anchors.counted
            counted = counted if anchor @ counted > 0 else held[k]
            weights[k] = counted / (anchor @ counted)
        free = (held.sum(axis=1) == 0) & (given is None)
        return cls(problem.units, weights, None if given is None else given.mean(axis=0), free)

    def draws(self, h: Matrix, w: Matrix, precision: Matrix) -> Draws:
        """Convert the sampler's draws to the input's units, with the sources in each chain's own order.

        How a source's size is divided between G and F does not yet depend on any species' unit.

        Parameters
        ----------
        h, w, precision
            Chains × draws, and then samples × sources for `h`, and sources × species for `w`.
        """
        size = w.sum(axis=3) if self.given_mean is None else self.given_mean / h.mean(axis=2)
        tables = w * self.units / size[..., None], h * size[:, :, None], precision**-0.5
        compact: list[Any] = [table.astype(np.float32) for table in tables]
        return Draws(*compact)

    def finished(self, draws: Draws, like: Draws | None = None) -> Draws:
        """Align the chains of the `draws`, to those `like` if given, and give each profile its final sum."""
        draws = draws.aligned(self.free, like)
        if self.given_mean is None:
            size = (draws.profiles * self.weights).sum(axis=3)
            mean = size.mean(axis=(0, 1))
            size = np.where(size.std(axis=(0, 1)) <= STEADY * mean, size, mean)
            draws.profiles[:] /= size[..., None]
            draws.contributions[:] *= size[:, :, None]
        return draws
