"""Sources of rows that never change: `source(random, rows, later)` draws from one."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl


def mixed(random, rows, later=False):
    """Smooth, skewed, tied and often blank numbers, and a category."""
    area, skewed = random.normal(100, 25, rows), random.lognormal(0, 1.5, rows)
    rooms, level = (
        random.poisson(2, rows) * 1.0,
        random.choice(5, rows, p=[0.6, 0.2, 0.1, 0.07, 0.03]),
    )
    gappy = np.where(random.random(rows) < 0.3, np.nan, random.random(rows))
    columns = {"area": area, "skewed": skewed, "rooms": rooms, "gappy": gappy}
    y = area + skewed + 5 * rooms + 10 * level + random.normal(0, 10, rows)
    return pl.DataFrame(columns | {"town": [f"t{n}" for n in level], "y": y}, nan_to_null=True)


def long_tailed(random, rows, later=False):
    """A category with many rare levels, so that fresh rows often have new ones."""
    store, x = random.zipf(1.4, rows) % 400, random.normal(size=rows)
    y = x + store % 3 + random.normal(size=rows)
    return pl.DataFrame({"store": [f"s{n}" for n in store], "x": x, "y": y})


def patients(random, rows, later=False):
    """Ten rows for each, in random order, which share an age and an effect."""
    own = random.permutation(np.arange(rows) // 10)
    age, effect = random.normal(size=(2, rows))[:, own]
    dose = random.normal(size=rows)
    y = age + dose + effect + 0.3 * random.normal(size=rows)
    return pl.DataFrame({"patient_id": [f"p{n}" for n in own], "age": age, "dose": dose, "y": y})


def days(random, rows, later=False):
    """Five rows a day, with a trend, the day's weather, and errors that linger for days."""
    day = np.arange(rows) // 5 + 1000 * later
    weather = random.normal(size=rows)[np.arange(rows) // 5]
    lingering = np.convolve(random.normal(size=rows + 19), np.ones(20) / 20**0.5, "valid")
    price = random.uniform(1, 2, rows)
    dates = [datetime(2020, 1, 1) + timedelta(int(n)) for n in day]
    y = 0.02 * day + weather + price + lingering
    return pl.DataFrame({"day": dates, "weather": weather, "price": price, "y": y})


def shops(random, rows, traits):
    """Rows of a few shops. Each has `traits`: a size, a level of prices and an effect."""
    own = random.integers(len(traits), size=rows)
    size, level, effect = traits[own].T
    price, rain = level + random.normal(size=rows), random.normal(size=rows)
    y = price + 2 * rain + effect + random.normal(size=rows)
    return pl.DataFrame({"shop_id": own, "size": size, "price": price, "rain": rain, "y": y})
