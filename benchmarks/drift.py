"""Whether `monitor` notices rows of unseen labels, and how often it raises a false alarm."""

from collections.abc import Iterator

import numpy as np

import maxent
from benchmarks.harness import Figure, check, corpus

# The test's constants were chosen on lower seeds than these.
TRIALS, ROWS, UNSEEN = range(200, 260), 2000, 140


@check("drift")
def drift() -> Iterator[Figure]:
    (texts, labels), (tests, truth) = (
        (np.array(part, object) for part in corpus("banking77", split)) for split in ("train", "test")
    )
    alarms = []
    for random in map(np.random.default_rng, TRIALS):
        left_out = random.choice(sorted(set(labels)), 6, replace=False)
        spare, known = np.split(random.permutation(np.flatnonzero(~np.isin(labels, left_out))), [ROWS])
        model, unseen = (
            maxent.train(texts[known], labels[known]),
            random.permutation(texts[np.isin(labels, left_out)])[:UNSEEN],
        )
        sources = texts[spare], random.permutation(tests[~np.isin(truth, left_out)])[:ROWS]
        alarms.append([[model.monitor(rows).drifted for rows in (own, [*own[UNSEEN:], *unseen])] for own in sources])
    for source, (false, true) in zip(("spare training rows", "test rows"), 100 * np.mean(alarms, axis=0), strict=True):
        yield Figure(f"banking77, 2,000 {source} with 7% from six unseen intents: alarms, %", true, least=90)
        yield Figure(f"banking77, 2,000 {source} with none: alarms, %", false, most=5)


@check("drift-false")
def false_alarms() -> Iterator[Figure]:
    for name in ("trec", "mr", "sms_spam", "r8", "waimai_10k", "germeval2018"):
        (texts, labels), alarms = (np.array(part, object) for part in corpus(name)), []
        for seed, size in enumerate([200, 2000] * 5):
            known, spare = np.split(np.random.default_rng(seed).permutation(len(texts)), [size])
            model = maxent.train(texts[known], labels[known])
            alarms += [model.monitor(texts[rows]).drifted for rows in np.split(spare[:2300], [50, 300])]
        yield Figure(f"{name}, 50 to 2,000 ordinary rows and models of 200 or 2,000: alarms in 30 trials", sum(alarms))
