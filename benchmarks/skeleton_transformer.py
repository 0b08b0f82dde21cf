"""Whether the transformer earns its place: how often the exact form is its first guess, or among its 20.

The examples come from the training generator under seeds that training never used. "Withheld" forms were
themselves never trained on. The blind guesser proposes the generator's commonest forms whatever the curves.
"""

import argparse
from collections import Counter
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from common import report
from symlab.skeletons.training.generator import Example, Generator
from symlab.skeletons.transformer.features import POINTS
from symlab.skeletons.transformer.predictor import propose
from symlab.skeletons.transformer.tokens import TokenTree


def accuracy(examples: Sequence[Example], guesses: Sequence[Sequence[TokenTree]]) -> dict[str, float]:
    pairs = list(zip(examples, guesses, strict=True))
    return {f"top-{k}": float(np.mean([e.form in forms[:k] for e, forms in pairs])) for k in (1, 20)}


def guess(example: Example, sets: int) -> list[TokenTree]:
    x = np.linspace(*example.ends, POINTS)
    return list(propose([(x, y) for y in example.curves[:sets]], 20))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=1000)
    count = parser.parse_args().examples
    # Training seeds its generators with two numbers, and these have three.
    generator, census = Generator(1, 1, 1), Generator(2, 2, 2)
    commonest = [form for form, _ in Counter(census.example(8).form for _ in range(5000)).most_common(20)]
    rows = []
    for name, withheld, size in (("new examples", False, count), ("withheld forms", True, count // 4)):
        examples = [generator.example(8, withheld) for _ in range(size)]
        guesses = {"commonest forms, blindly": [commonest] * size}
        for sets in (1, 8):
            guesses[f"transformer, {sets} of 8 sets"] = [guess(example, sets) for example in examples]
        rows += [
            {"examples": name, "count": size, "guesser": guesser, **accuracy(examples, forms)}
            for guesser, forms in guesses.items()
        ]
    report("skeleton_transformer", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
