"""The vendors' compilers and validators. A bug report's bundle has a copy of this file.

A refusal counts against the code only if the tool accepts a known-good sample for the same
architecture, and does not say that it lacks something. Any other is a fault of the set-up.
"""

from __future__ import annotations

import ctypes
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path


class GpuCodeRefused(Exception):
    """A sound tool has refused the code. The text is the tool's own."""


class ToolUnfit(Exception):
    """The tool is missing, or cannot judge this code. The text says why, in a sentence."""


class Tool(ABC):
    name: str
    limits: str  # A diagnostic with this pattern is about the tool, and not about the code.

    def check(self, code: bytes, architecture: str) -> None:
        """Raise GpuCodeRefused or ToolUnfit, unless the tool takes `code` for `architecture`."""
        if not code:
            raise ToolUnfit(f"The compiler handed over nothing for {self.name} to read.")
        diagnostic = self.diagnose(code, architecture)
        if not diagnostic:
            return
        if limit := re.search(f".*(?:{self.limits}).*", diagnostic):
            raise ToolUnfit(f"{self.name} {self.version()} lacks what it needs: {limit[0]}")
        if on_sample := self.diagnose(self.sample(architecture), architecture):
            reason = on_sample.partition("\n")[0]
            raise ToolUnfit(f"{self.name} {self.version()} refuses known-good code too: {reason}")
        raise GpuCodeRefused(diagnostic)

    @abstractmethod
    def diagnose(self, code: bytes, architecture: str) -> str:
        """Return the tool's errors for `code`, or "" if it has none."""

    @abstractmethod
    def sample(self, architecture: str) -> bytes: ...

    @abstractmethod
    def version(self) -> str: ...


def file_in_wheel(path: str) -> Path:
    """Find `path` among the installed packages. Those that were pinned for the job come last."""
    for folder in reversed(sys.path):
        if Path(folder, path).exists():
            return Path(folder, path)
    raise ToolUnfit(
        f"NVIDIA's package with {Path(path).name} could not be installed. Check the package index."
    )


# What nvcc takes from the host's headers. TVM supplies the same when it calls NVRTC itself.
_NVRTC_HEADERS = {
    b"prelude.h": b"""
        #include <cuda/std/cstdint>
        using cuda::std::int8_t; using cuda::std::uint8_t;
        using cuda::std::int16_t; using cuda::std::uint16_t;
        using cuda::std::int32_t; using cuda::std::uint32_t;
        using cuda::std::int64_t; using cuda::std::uint64_t;
        #define __asm__ asm
        #define __volatile__ volatile
        #define INFINITY __int_as_float(0x7f800000)
        struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; };
        typedef struct CUtensorMap_st CUtensorMap;
    """,
    b"cuda.h": b"",  # It is for the host.
}
_NVRTC_OPTIONS = [
    "--pre-include=prelude.h",
    "--device-as-default-execution-space",
    "--device-int128",
    "--use_fast_math",
    "--disable-warnings",
    "--no-cache",  # The cache would start the driver.
    # The headers for 4 to 8 bits use these, and leave it to the host's to define them.
    "-D__NV_SILENCE_DEPRECATION_BEGIN=",
    "-D__NV_SILENCE_DEPRECATION_END=",
    "-D__NV_SILENCE_HOST_DEPRECATION_BEGIN=",
    "-D__NV_SILENCE_HOST_DEPRECATION_END=",
]
_PTXAS_LIMITS = r"Unsupported \.version|requires PTX ISA \.version 9\.[1-9]"


class Nvrtc(Tool):
    """Compiles CUDA C++ to machine code, as TVM does on a machine with a card.

    It is called through ctypes, as NVIDIA's bindings need a newer Python than a build may have.
    """

    name = "nvrtc"
    limits = rf"cannot open source file|invalid value for --gpu-architecture|{_PTXAS_LIMITS}"

    def __init__(self) -> None:
        library = file_in_wheel("nvidia/cu13/lib/libnvrtc.so.13")
        self._headers = library.parent.with_name("include")
        try:
            for builtins in library.parent.glob("libnvrtc-builtins.so.*"):
                ctypes.CDLL(str(builtins))  # NVRTC asks for it by its name alone.
            self._nvrtc = ctypes.CDLL(str(library))
        except OSError as error:
            raise ToolUnfit(f"nvrtc does not load: {error}") from error

    def diagnose(self, code: bytes, architecture: str) -> str:
        nvrtc = self._nvrtc
        options = [f"--gpu-architecture={architecture}", *_NVRTC_OPTIONS]
        options += [f"-I{self._headers}", f"-I{self._headers / 'cccl'}"]
        program = ctypes.c_void_p()
        status = nvrtc.nvrtcCreateProgram(
            ctypes.byref(program),
            code,
            b"kernels.cu",
            len(_NVRTC_HEADERS),
            _c_strings(list(_NVRTC_HEADERS.values())),
            _c_strings(list(_NVRTC_HEADERS)),
        )
        if status:
            raise ToolUnfit(f"nvrtc could not start, with status {status}.")
        encoded = _c_strings([option.encode() for option in options])
        status = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
        size = ctypes.c_size_t()
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        if not status:
            return ""
        return log.value.decode(errors="replace").strip() or f"nvrtc ended with status {status}."

    def sample(self, architecture: str) -> bytes:
        return b"""
            #include <cuda_fp16.h>
            #include <cuda_bf16.h>
            #include <cuda_fp8.h>
            #include <mma.h>
            extern "C" __global__ void twice(half* x) { x[threadIdx.x] *= __float2half(2); }
        """

    def version(self) -> str:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        return f"{major.value}.{minor.value}"


def _c_strings(strings: list[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(strings))(*strings)


class Command(Tool):
    """A tool that is a program, and reads its code from a file."""

    file: str
    package = ""  # the system's, which has it

    def __init__(self) -> None:
        self._program = self.find()

    def find(self) -> str:
        program = shutil.which(self.name)
        if not program:
            raise ToolUnfit(f"{self.name} is not on the PATH. Install {self.package}.")
        return program

    @abstractmethod
    def options(self, architecture: str) -> list[str]: ...

    def diagnose(self, code: bytes, architecture: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, self.file).write_bytes(code)
            status, printed = self._run([*self.options(architecture), self.file], folder)
        if status < 0:
            raise ToolUnfit(f"{self.name} died of signal {-status}.")
        if not status:
            return ""
        return printed or f"{self.name} exited with status {status}."

    def version(self) -> str:
        number = re.search(r"\d+\.\d+", self._run(["--version"], ".")[1])
        return number[0] if number else "of no known version"

    def _run(self, arguments: list[str], folder: str) -> tuple[int, str]:
        try:
            done = subprocess.run([self._program, *arguments], cwd=folder, capture_output=True)
        except OSError as error:
            raise ToolUnfit(f"{self.name} does not start: {error}") from error
        return done.returncode, (done.stderr + done.stdout).decode(errors="replace").strip()


class Ptxas(Command):
    """Assembles PTX to machine code, as NVIDIA's driver does when it loads a module."""

    name = "ptxas"
    file = "kernels.ptx"
    limits = rf"is not defined for option|{_PTXAS_LIMITS}"

    def find(self) -> str:
        return str(file_in_wheel("nvidia/cuda_nvcc/bin/ptxas"))

    def options(self, architecture: str) -> list[str]:
        return [f"--gpu-name={architecture}", "--disable-warnings"]

    def sample(self, architecture: str) -> bytes:
        head = f".version 8.8\n.target {architecture}\n.address_size 64\n"
        return f"{head}.visible .entry nothing() {{ ret; }}\n".encode()


class SpirvVal(Command):
    """Validates SPIR-V by Vulkan's rules. A driver may do anything with a module that fails."""

    name = "spirv-val"
    file = "kernels.spv"
    package = "spirv-tools"
    # How it words a number that was assigned after its release.
    limits = r"Invalid (capability operand|opcode|SPIR-V (binary )?version)"

    def options(self, architecture: str) -> list[str]:
        return ["--target-env", "vulkan1.3"]

    def sample(self, architecture: str) -> bytes:
        instructions = [
            (17, 1),  # OpCapability Shader
            (14, 0, 1),  # OpMemoryModel Logical GLSL450
            (15, 5, 1, ord("f")),  # OpEntryPoint GLCompute %1 "f"
            (16, 1, 17, 1, 1, 1),  # OpExecutionMode %1 LocalSize 1 1 1
            (19, 2),  # %2 = OpTypeVoid
            (33, 3, 2),  # %3 = OpTypeFunction %2
            (54, 2, 1, 0, 3),  # %1 = OpFunction %2 None %3
            (248, 4),  # %4 = OpLabel
            (253,),  # OpReturn
            (56,),  # OpFunctionEnd
        ]
        words = [0x07230203, 0x00010000, 0, 5, 0]
        for opcode, *operands in instructions:
            words += [(len(operands) + 1) << 16 | opcode, *operands]
        return struct.pack(f"<{len(words)}I", *words)


class Clang(Command):
    """Compiles OpenCL C to LLVM's IR. Most drivers do that with a Clang of their own."""

    name = "clang"
    file = "kernels.cl"
    package = "clang"
    limits = r"file not found"

    def options(self, architecture: str) -> list[str]:
        return ["-cl-std=CL2.0", "--target=spir64", "-c", "-emit-llvm", "-w"]

    def sample(self, architecture: str) -> bytes:
        return b"__kernel void twice(__global float* x) { x[get_global_id(0)] *= 2; }"


TOOLS: dict[str, type[Tool]] = {"cuda": Nvrtc, "ptx": Ptxas, "spirv": SpirvVal, "opencl": Clang}
