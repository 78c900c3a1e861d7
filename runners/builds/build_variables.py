"""The environment variables of a build. It runs a pull request's code, so it gets no credential.

Nobody can list all the names that a credential may have. So, like a job, a build gets only the
variables that it is known to need, and those that the config names. This is no sandbox: a build can
read any file that the user can.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from zoowatch.runners.builds.compiler_cache import with_compiler_cache
from zoowatch.runners.compilers.compiler import Compiler

_OF_THE_SYSTEM = """
    PATH HOME USER LOGNAME SHELL TERM TZ TMPDIR LANG LANGUAGE LC_* XDG_*_HOME XDG_*_DIRS
    XDG_RUNTIME_DIR SOURCE_DATE_EPOCH SSL_CERT_* *_CA_BUNDLE *_PROXY *_proxy
"""
_OF_TOOLCHAINS = """
    CC CXX CPP FC AR AS LD NM RANLIB STRIP OBJCOPY *FLAGS LIBS LDLIBS MAX_JOBS CPATH LIBRARY_PATH
    *_INCLUDE_PATH LD_LIBRARY_PATH LD_RUN_PATH PKG_CONFIG* CMAKE_* SKBUILD_* NINJA_* LLVM_* CUDA*
    NVCC_* ROCM_* HIP_* VULKAN_* CCACHE_* SCCACHE_* CARGO_* RUST* CONDA_PREFIX NIX_*
    CONDA_BUILD_SYSROOT PYENV_* PIP_* UV_*
"""
_NEEDED = (_OF_THE_SYSTEM + _OF_TOOLCHAINS).split()
# The tools above take credentials too.
_CREDENTIAL = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|CONNECTION_STRING|_STORAGE")
_SETS_A_CREDENTIAL = re.compile(r"(tokens?|secret|password|key)\s*=", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@|^[^/\s]*:[^/\s]*@")  # A proxy's address needs no scheme.


def variables_for(compiler: Compiler, checkout: Path | None) -> dict[str, str]:
    """Returns all the variables for the `build` commands of `compiler`, in `checkout`."""
    assert compiler.recipe
    named_in_commands = set(re.findall(r"\$\{?(\w+)", " ".join(compiler.recipe.commands or [])))
    env = {"PATH": os.defpath}
    for name, value in os.environ.items():
        is_needed = any(fnmatchcase(name, pattern) for pattern in _NEEDED)
        if is_needed and not _CREDENTIAL.search(name) and not _SETS_A_CREDENTIAL.search(value):
            env[name] = _LOGIN.sub("", value)
        elif name in named_in_commands and name != "PYTHONPATH":
            env[name] = value
    return with_compiler_cache(env | compiler.env_in(checkout))


def install_variables(compiler: Compiler) -> dict[str, str]:
    """Returns all the variables for building a commit, or a folder of it, as a Python package."""
    env = variables_for(compiler, checkout=None)
    env.pop("PYTHONPATH", None)  # A package is built in isolation.
    return env
