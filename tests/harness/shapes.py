"""Made-up tables whose truth is no straight line."""

import numpy as np
import polars as pl


def bent(seed, rows, width=4):
    """Half of the columns are curves, and every fifth is multiplied by the next."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(width, rows)), rng.normal(size=rows)
    shapes = [lambda v: 2 * np.sin(1.5 * v), lambda v: v, lambda v: 2 * abs(v), lambda v: -v]
    for place, column in enumerate(x):
        y += shapes[place % 4](column)
        if place % 5 == 0:
            y += 2 * np.tanh(column) * np.tanh(x[place + 1])
    return {f"x{place}": column for place, column in enumerate(x)} | {"y": y}


def hourly_demand(seed, hours):
    """Rentals, with rush hours on working days, a season, growth and weather."""
    rng, time = np.random.default_rng(seed), np.arange(hours)
    hour, working, year = time % 24, time // 24 % 7 < 5, time / 8766

    def peak(at, width):
        return np.exp(-(((hour - at) / width) ** 2))

    daily = np.where(
        working, 3 * peak(8, 1.2) + 3.5 * peak(17.5, 1.8) + peak(13, 5), 2.8 * peak(14, 4.5)
    )
    spells = np.convolve(rng.normal(size=hours + 47), np.ones(48) / 48**0.5, "valid")
    warmth = 14 - 11 * np.cos(2 * np.pi * year) + 5 * peak(15, 5) + 3 * spells
    weather = rng.choice(["clear", "mist", "rain"], hours, p=[0.65, 0.26, 0.09])
    damp = rng.uniform(20, 100, hours)
    mean = 110 * (0.06 + daily) * (1 + 0.4 * year) * np.exp(-(((warmth - 24) / 20) ** 2))
    mean *= np.where(weather == "rain", 0.5, 1) * (1 - (damp / 150) ** 3)
    return {
        "when": np.datetime64("2024-01-01", "us") + time * np.timedelta64(1, "h"),
        "warmth": warmth,
        "weather": weather,
        "damp": damp,
        "y": rng.poisson(mean * rng.gamma(25, 1 / 25, hours)),
    }


def stores(seed, rows, levels, spread=0.7):
    """A random intercept for each store, and a size that goes with the store. Also the effects."""
    rng = np.random.default_rng(seed)
    effects, sizes = np.random.default_rng(levels).normal(size=(2, levels)) * [[spread], [1]]
    store, x = rng.integers(levels, size=rows), rng.normal(size=rows)
    y = 3 + 2 * x - sizes[store] + effects[store] + rng.normal(size=rows)
    names = "s" + pl.Series(store).cast(pl.String)
    return {"store": names, "x": x, "size": sizes[store], "y": y}, effects
