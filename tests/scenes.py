"""Small real files for projects: features that give their labels away, and label files."""

import numpy as np

SCRIPT = ("cut", "mix", "pour")


def script_labels(seed, length=120):
    """Return one name per frame: each action twice, in a seeded order."""
    random = np.random.default_rng(seed)
    order = [*random.permutation(SCRIPT), *random.permutation(SCRIPT)]
    return [str(order[frame * len(order) // length]) for frame in range(length)]


def write_features(path, labels, seed=0, width=12, transposed=True):
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(99).normal(0, 2, (len(SCRIPT), width))
    rows = centres[[SCRIPT.index(label) for label in labels]]
    rows = (rows + random.normal(0, 0.5, rows.shape)).astype(np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, rows.T if transposed else rows)
    return path


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_dataset(folder, train=("one", "two"), test=("three",)):
    for seed, name in enumerate([*train, *test]):
        write_features(folder / "features" / f"{name}.npy", script_labels(seed), seed)
        write_lines(folder / "groundTruth" / f"{name}.txt", script_labels(seed))
    write_lines(folder / "mapping.txt", [f"{index} {name}" for index, name in enumerate(SCRIPT)])
    for part, names in (("train", train), ("test", test)):
        write_lines(folder / "splits" / f"{part}.split1.bundle", [f"{name}.txt" for name in names])
    return folder
