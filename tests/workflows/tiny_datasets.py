"""Small datasets in the MS-TCN layout, whose features give their labels away."""

import numpy as np

LABELS = ("background", "cut", "mix")


def write_dataset(folder, splits=(1,), seed=0):
    """Write v1 to v3; split k tests on v<k>."""
    random = np.random.default_rng(seed)
    for part in ("features", "groundTruth", "splits"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "mapping.txt").write_text("".join(f"{i} {name}\n" for i, name in enumerate(LABELS)))
    for number in (1, 2, 3):
        classes = np.repeat([0, 1, 2, 1, 0], random.integers(6, 12, 5))
        features = np.eye(6)[classes] + random.normal(0, 0.4, (len(classes), 6))
        np.save(folder / "features" / f"v{number}.npy", features.T.astype(np.float32))
        lines = "".join(f"{LABELS[index]}\n" for index in classes)
        (folder / "groundTruth" / f"v{number}.txt").write_text(lines)
    for split in splits:
        others = "".join(f"v{number}.txt\n" for number in (1, 2, 3) if number != split)
        (folder / "splits" / f"train.split{split}.bundle").write_text(others)
        (folder / "splits" / f"test.split{split}.bundle").write_text(f"v{split}.txt\n")
    return folder
