"""Simulates what a long task costs at each compaction threshold, at Opus 5.5's prices."""

import random
from statistics import mean

READ, WRITE, OUTPUT = 0.2e-6, 5e-6, 20e-6
KEPT, SUMMARY, REPLY, MEAN_RESULT = 4000, 2000, 400, 2000
THRESHOLDS = (50_000, 100_000, 150_000, 200_000, 300_000, 500_000, 950_000)


def cost(threshold, steps, read_again, cold_share, rng):
    context, dollars = KEPT, KEPT * WRITE

    def step(size):
        nonlocal context, dollars
        cached = WRITE if rng.random() < cold_share else READ  # a pause let the cache expire
        dollars += context * cached + REPLY * OUTPUT + (REPLY + size) * WRITE
        context += REPLY + size

    for _ in range(steps):
        if context > threshold:
            dollars += context * READ + SUMMARY * OUTPUT + (KEPT + SUMMARY) * WRITE
            context = KEPT + SUMMARY
            for _ in range(read_again // MEAN_RESULT):
                step(MEAN_RESULT)
        step(min(rng.expovariate(1 / MEAN_RESULT), 12_000))
    return dollars


if __name__ == "__main__":
    print("read again, cold steps", *(f"{each // 1000:>6}k" for each in THRESHOLDS))
    for read_again, cold_share in ((10_000, 0), (40_000, 0), (40_000, 0.03), (80_000, 0.03)):
        costs = [
            mean(cost(each, 400, read_again, cold_share, random.Random(seed)) for seed in range(50))
            for each in THRESHOLDS
        ]
        print(f"{read_again:>10,}, {cold_share:>10.0%}", *(f"{each:>7.0f}" for each in costs))
