"""F1 at IoU 0.5 on the images that training left out: python benchmarks/segmentation.py IMAGES [WEIGHTS]

IMAGES is the folder that holds the three annotated sets. resources/segmentation/README.md names them.
"""

import re
import sys
import time
from pathlib import Path

from spanflow.imaging.paths import SHIPPED_WEIGHTS
from spanflow.imaging.training.examples import read_examples
from spanflow.imaging.training.scores import f1_score

SETS = {
    "nuclei_colon_polyps": (0.5, "Polyp40"),
    "nuclei_mouse_intestine": (None, "mouse3"),
    "nuclei_dsb2018": (None, "^[0-3]"),
}

if __name__ == "__main__":
    weights = Path(sys.argv[2]) if len(sys.argv) > 2 else SHIPPED_WEIGHTS
    for name, (size, left_out) in SETS.items():
        examples = [e for e in read_examples(Path(sys.argv[1]) / name, size) if re.search(left_out, e.name)]
        start = time.process_time()
        score = f1_score(examples, weights)
        rate = (time.process_time() - start) / sum(e.image.size * e.pixel_size_um**2 / 1e6 for e in examples)
        nuclei = sum(example.labels.max() for example in examples)
        print(f"{name}: F1 {score:.3f} on {len(examples)} images, {nuclei:,} nuclei; {rate:.1f} s a mm²")
