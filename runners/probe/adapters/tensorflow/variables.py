"""The environment variables that must be set before TensorFlow is imported."""

import os

from zoowatch_probe.server.threads import allowed_threads


def set_variables() -> None:
    # Read once, as TensorFlow loads. Grappler dumps its graphs only at level 4.
    os.environ.update(
        TF_CPP_MIN_LOG_LEVEL="0",
        TF_CPP_VMODULE="meta_optimizer=4,hlo_pass_pipeline=1",
        TF_DUMP_GRAPH_FMT="BIN",
        TF_NUM_INTRAOP_THREADS=str(allowed_threads()),
        TF_NUM_INTEROP_THREADS="1",
        # The only target is `cpu`, and a CUDA build would take any GPU that it sees.
        CUDA_VISIBLE_DEVICES="-1",
    )
