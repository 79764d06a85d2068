"""A made-up table of card payments, for the demo, the tests and the benchmarks."""

import numpy as np
import pandas as pd
from scipy.special import expit

MERCHANTS = 400
CATEGORIES = ["grocery", "fuel", "travel", "games", "electronics", "dining", "pharmacy", "gifts"]
CHANNELS = ["chip", "contactless", "web", "phone"]


def payments(rows: int, seed: int = 0) -> pd.DataFrame:
    """Categories, a cross, rare positives and outliers. Every seed draws from the same world."""
    world, rng = np.random.default_rng(20_270), np.random.default_rng(seed)
    merchant_risk = world.normal(0, 0.9, MERCHANTS)
    pair_risk = world.normal(0, 0.8, (len(CATEGORIES), len(CHANNELS)))
    merchant = (MERCHANTS * rng.random(rows) ** 2).astype(int)
    category, channel = rng.integers(0, len(CATEGORIES), rows), rng.integers(0, len(CHANNELS), rows)
    amount, distance = rng.lognormal(3.4, 0.9, rows), rng.lognormal(2, 1, rows)
    hour, age = rng.integers(0, 24, rows), rng.gamma(2, 400, rows)
    device_score = rng.normal(0, 1, rows)
    risk = merchant_risk[merchant] + pair_risk[category, channel] + 1.1 * device_score - 7.0
    risk += 0.5 * np.log(amount) + 0.4 * np.log(distance) + 1.2 * (hour < 5) - age / 900
    is_fraud = rng.random(rows) < expit(risk)
    amount[rng.random(rows) < 0.005] *= 100  # Keyed in cents by mistake.
    distance[rng.random(rows) < 0.03] = np.nan
    return pd.DataFrame(
        {
            "payment_id": np.arange(1, rows + 1),
            "amount": amount.round(2),
            "distance_km": distance.round(1),
            "hour": hour,
            "account_age_days": age.round(),
            "device_score": device_score.round(3),
            "merchant": np.array([f"M{number:03d}" for number in range(MERCHANTS)])[merchant],
            "category": np.array(CATEGORIES)[category],
            "channel": np.array(CHANNELS)[channel],
            "fraud": np.where(is_fraud, "yes", "no"),
        }
    )
