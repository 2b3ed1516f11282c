"""Options tried on a sample: solved directly, from products that attempts share."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.features.priors import prior_of
from gradserve.fitting.search.sample import Key, Pairs, Sample, keys_of
from gradserve.fitting.search.scales import Scale
from gradserve.regression.design import Floats, Indices
from gradserve.regression.optima.shrinkage import ROUGH, Prior, centred, precision_of, solved, tuned
from gradserve.regression.sums.working import known_dispersion
from gradserve.schemas.training import TrainOptions

NEWTON_STEPS, SETTLED = 8, 0.15  # the most; and a change in η, against its spread, that ends them


@dataclass(frozen=True)
class Products:
    """For each cell, the weighted products of the columns 1, y, and every block so far."""

    parts: list[Floats]  # those columns, as rows
    weights: Floats
    grams: Floats
    places: dict[Key, Indices]

    @classmethod
    def of(cls, sample: Sample, target: Floats, weights: Floats) -> "Products":
        empty = cls([], weights, np.zeros((len(sample.spans), 0, 0)), {})
        return empty._beside(sample, np.array([np.ones(len(target)), target]), {})

    def covering(self, sample: Sample, encoding: Encoding, intercept: bool) -> "Products":
        new = {key: n for n, key in enumerate(keys_of(encoding)) if key not in self.places}
        if not new:
            return self
        columns = sample.columns(encoding, list(new.values()))
        places = {}
        start = len(self.grams[0])
        if intercept:
            columns -= columns.mean(axis=1, keepdims=True)
        for key, number in new.items():
            places[key] = start + np.arange(encoding.widths[number])
            start += encoding.widths[number]
        return self._beside(sample, columns, places)

    def times(self, coefficients: Floats) -> Floats:
        """For each row of coefficients, the combination of the columns."""
        ends = np.cumsum([len(part) for part in self.parts])
        each = zip(np.split(coefficients, ends[:-1], axis=1), self.parts, strict=True)
        return sum(
            (own @ part for own, part in each if own.any()),
            np.zeros((len(coefficients), len(self.weights))),
        )

    def _beside(self, sample: Sample, columns: Floats, places: dict[Key, Indices]) -> "Products":
        old, width = len(self.grams[0]), len(columns)
        grams = np.pad(self.grams, [(0, 0), (0, width), (0, width)])
        for gram, span in zip(grams, sample.spans, strict=True):
            if (weights := self.weights[span]).any():
                rooted = columns[:, span] * np.sqrt(weights)
                gram[old:, old:] = rooted @ rooted.T
                rooted *= np.sqrt(weights)
                if old:
                    gram[:old, old:] = np.vstack([part[:, span] @ rooted.T for part in self.parts])
                    gram[old:, :old] = gram[:old, old:].T
        return Products([*self.parts, columns], self.weights, grams, self.places | places)


@dataclass(frozen=True)
class Attempt:
    options: TrainOptions
    encoding: Encoding
    products: Products
    level: float  # taken off the working target
    residuals: Floats  # of that
    priors: dict[Key, Prior]
    linear: Floats  # η of the fit to all the cells in use, for every row
    losses: Floats  # weighted, of each row that a fold held out

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.encoding)

    @property
    def error(self) -> float:
        return self.scale.error(float(self.losses.mean()))


@dataclass(frozen=True)
class Judge:
    """Makes attempts on these folds. A cell that none of them has stays unseen."""

    sample: Sample
    pairs: Pairs

    @cached_property
    def cells(self) -> list[int]:
        return sorted({cell for own, test in self.pairs for cell in (*own, test)})

    @cached_property
    def weights(self) -> Floats:
        weights = np.zeros(len(self.sample.weights))
        used = self.sample.among(self.cells)
        weights[used] = self.sample.weights[used] / self.sample.weights[used].mean()
        return weights

    def fresh(self, options: TrainOptions, near: Attempt | None = None) -> Attempt:
        """With every strength found anew, and fitted to the end on its own scale."""
        scale = Scale(self.sample.encoding(options))
        sample = self.sample
        weights = self.weights
        outcomes = sample.outcomes
        middle = (
            np.median(outcomes) if scale.family.robust else np.average(outcomes, weights=weights)
        )
        eta = scale.start(
            near.scale.predictions(near.linear) if near else np.full(len(outcomes), middle)
        )
        for _ in range(1 if scale.is_linear else NEWTON_STEPS):
            target, curvatures = scale.working(outcomes, eta)
            target = target - sample.offsets
            level = float(np.average(target, weights=weights)) * options.fit_intercept
            products = Products.of(sample, target - level, weights * curvatures)
            attempt = self._fitted(options, scale.encoding, products, level, {})
            before, eta = eta, attempt.linear
            if not np.std(eta - before) > SETTLED * eta.std():
                break
        return attempt

    def varied(self, base: Attempt, options: TrainOptions, encoding: Encoding) -> Attempt:
        """Other terms on the same scale. The blocks that it shares keep their strengths."""
        return self._fitted(options, encoding, base.products, base.level, base.priors)

    def _fitted(
        self,
        options: TrainOptions,
        encoding: Encoding,
        products: Products,
        level: float,
        known: dict[Key, Prior],
    ) -> Attempt:
        sample, scale, intercept = self.sample, Scale(encoding), options.fit_intercept
        products = products.covering(sample, encoding, intercept)
        keys = keys_of(encoding)
        places = np.concatenate([[0], *(products.places[key] for key in keys), [1]])
        grams = products.grams.take(places, axis=1).take(places, axis=2)
        whole, priors = grams.sum(axis=0), _priors(encoding, known)
        rows = int((self.weights > 0).sum())
        dispersion = known_dispersion(scale.family, 1)
        gram = centred(whole, whole, intercept)[0]
        found = tuned(gram, list(priors.values()), rows - intercept, dispersion, ROUGH)

        precision = precision_of(found, len(places) - 2)
        trainings = [*(own for own, _ in self.pairs), self.cells]
        coefficients = np.zeros((len(trainings), len(products.grams[0])))
        for row, cells in zip(coefficients, trainings, strict=True):
            gram, means = centred(reduce(add, (grams[cell] for cell in cells)), whole, intercept)
            row[places[1:-1]] = slopes = solved(gram, precision)
            row[0] = means[-1] - means[:-1] @ slopes + level
        *by_fold, linear = products.times(coefficients) + sample.offsets

        residuals = products.parts[0][1] + level + sample.offsets - linear
        priors = dict(zip(priors, found, strict=True))
        losses = self._losses(scale, by_fold)
        return Attempt(options, encoding, products, level, residuals, priors, linear, losses)

    def _losses(self, scale: Scale, by_fold: list[Floats]) -> Floats:
        spans = [self.sample.spans[test] for _, test in self.pairs]
        losses = [
            self.weights[span] * scale.losses(self.sample.outcomes[span], eta[span])
            for eta, span in zip(by_fold, spans, strict=True)
        ]
        return np.concatenate(losses)


def _priors(encoding: Encoding, known: dict[Key, Prior]) -> dict[Key, Prior]:
    priors, start = {}, 0
    for key, block, width in zip(keys_of(encoding), encoding.blocks, encoding.widths, strict=True):
        if key in known:
            priors[key] = replace(known[key], terms=start + np.arange(width))
        elif encoding.shrinks(block):
            priors[key] = prior_of(encoding, block, start)
        start += width
    return priors
