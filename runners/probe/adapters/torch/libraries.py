"""Lets Inductor link from any folder. A reproducer holds a copy of this file."""

import shlex
from pathlib import Path

from torch.utils import cpp_extension


def link_libraries_into(folder: str) -> None:
    """Reach PyTorch's libraries through a link in `folder`, if their own path needs quoting.

    Inductor puts that path into a command unquoted, where a space would split it.
    """
    path = cpp_extension.TORCH_LIB_PATH
    if shlex.quote(path) != path:
        link = Path(folder, "torch-libraries").absolute()
        link.symlink_to(path)
        cpp_extension.TORCH_LIB_PATH = str(link)
