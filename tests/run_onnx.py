"""Run as a script by an old ONNX Runtime's Python: `run_onnx.py JOBS ANSWERS`.

Each folder of JOBS has a `model.onnx` and its inputs as `.npz` files. The outputs go to the same
paths under ANSWERS, and an error to `error.txt` in their place.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime


def run(job, answers):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # one thread would hide a race in a scatter
    session = onnxruntime.InferenceSession(str(job / "model.onnx"), options)
    names = [output.name for output in session.get_outputs()]
    for file in job.glob("*.npz"):
        outputs = session.run(names, dict(np.load(file)))
        np.savez(answers / file.name, **dict(zip(names, outputs, strict=True)))


if __name__ == "__main__":
    print(onnxruntime.__version__)
    for job in Path(sys.argv[1]).iterdir():
        answers = Path(sys.argv[2], job.name)
        answers.mkdir(parents=True)
        try:
            run(job, answers)
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            (answers / "error.txt").write_text(str(error))
