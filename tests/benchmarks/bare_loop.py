"""The floor: import, compile and run each of ONNX's cases, and check and store nothing.

Run by path: `bare_loop.py one FOLDER`, or `bare_loop.py all FILE` with a file that lists folders.
"""

import contextlib
import sys
from pathlib import Path

import onnx
import tvm
from forking import on_every_core
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


def compiled(folder):
    module = from_onnx(onnx.load(Path(folder, "model.onnx")))
    return relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())


def one(folder):
    with contextlib.suppress(Exception):
        machine = compiled(folder)
        files = sorted(
            Path(folder).glob("test_data_set_0/input_*.pb"), key=lambda f: (len(f.name), f)
        )
        inputs = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
        machine["main"](*map(tvm.runtime.tensor, inputs))
        return True
    return False


if __name__ == "__main__":
    if sys.argv[1] == "one":
        one(sys.argv[2])
    else:
        listed = Path(sys.argv[2]).read_text().splitlines()
        # As zoowatch does, so that the children share lazy imports.
        compiled(Path(listed[0]).with_name("test_softmax_example"))
        on_every_core(one, listed)
