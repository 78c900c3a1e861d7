"""The vendors' real tools: each tells a fault of the code from one of its own set-up."""

import struct
import sys

import pytest

from tests.support.project import system_program
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.host.supervisor import Launch
from zoowatch.zoo.records.manifests import built_in_manifests, gpu_tools
from zoowatch_probe.facts import GPU_TOOLS
from zoowatch_probe.gpu.tools import TOOLS, GpuCodeRefused, ToolUnfit
from zoowatch_probe.protocol import Options


def installed(language, compiler, monkeypatch):
    pins = gpu_tools(built_in_manifests()[compiler], "cuda")
    launch, _lease = with_extras(Launch(sys.executable, Options("")), pins)
    monkeypatch.setattr(sys, "path", [*sys.path, *launch.options.packages])
    return TOOLS[language]()


def test_verdicts_know_every_tool_by_its_name():
    assert {tool.name for tool in TOOLS.values()} == GPU_TOOLS


TOO_MUCH_SHARED_MEMORY = b"""
__global__ void f(float* x) {
  __shared__ float all[20000];
  all[threadIdx.x] = x[0];
  __syncthreads();
  x[0] = all[(int)x[1]];
}
"""
# TVM's code leaves these to the headers that it adds when it calls NVRTC.
HOST_NAMES = b"""
#include <cuda.h>
#include <cuda_fp4.h>
__global__ void f(const __grid_constant__ CUtensorMap map, uint8_t* x) {
  __asm__ __volatile__("membar.gl;");
  x[0] = x[1] < INFINITY;
}
"""


@pytest.mark.index
def test_nvrtc_goes_as_far_as_machine_code_and_owns_up_to_what_it_lacks(monkeypatch):
    nvrtc = installed("cuda", "tvm", monkeypatch)
    nvrtc.check(HOST_NAMES, "sm_90a")
    with pytest.raises(GpuCodeRefused, match="uses too much shared data"):
        nvrtc.check(TOO_MUCH_SHARED_MEMORY, "sm_80")
    with pytest.raises(ToolUnfit, match=r'cannot open source file "nvshmem\.h"'):
        nvrtc.check(b"#include <nvshmem.h>", "sm_80")
    with pytest.raises(ToolUnfit, match="gpu-architecture"):
        nvrtc.check(TOO_MUCH_SHARED_MEMORY, "sm_50")
    with pytest.raises(ToolUnfit, match="handed over nothing"):
        nvrtc.check(b"", "sm_80")


@pytest.mark.index
def test_ptxas_refuses_a_wrong_instruction_and_does_not_judge_a_later_ptx(monkeypatch):
    ptxas = installed("ptx", "iree", monkeypatch)
    good = ptxas.sample("sm_80")
    ptxas.check(good, "sm_80")
    with pytest.raises(GpuCodeRefused, match="known instruction: 'retire'"):
        ptxas.check(good.replace(b"ret", b"retire"), "sm_80")
    with pytest.raises(ToolUnfit, match=r"Unsupported \.version 9\.9"):
        ptxas.check(good.replace(b"8.8", b"9.9"), "sm_80")
    with pytest.raises(ToolUnfit):
        ptxas.check(ptxas.sample("sm_999"), "sm_999")


@pytest.mark.system
def test_spirv_val_refuses_a_wrong_module_and_does_not_judge_a_later_capability():
    system_program("spirv-val")
    validator = TOOLS["spirv"]()
    good = validator.sample("")
    validator.check(good, "")
    with pytest.raises(GpuCodeRefused, match="OpFunctionEnd"):
        validator.check(good[:-4], "")
    with pytest.raises(ToolUnfit, match="Invalid capability operand: 99999"):
        validator.check(good[:20] + struct.pack("<2I", 2 << 16 | 17, 99999) + good[20:], "")


@pytest.mark.system
def test_clang_refuses_wrong_opencl():
    system_program("clang")
    clang = TOOLS["opencl"]()
    with pytest.raises(GpuCodeRefused, match="undeclared identifier 'y'"):
        clang.check(clang.sample("").replace(b"2", b"y"), "")


def test_a_tool_that_refuses_everything_blames_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolUnfit, match="not on the PATH"):
        TOOLS["opencl"]()
    (tmp_path / "clang").write_text("#!/bin/sh\necho no libLLVM\nexit 127\n")
    (tmp_path / "clang").chmod(0o755)
    with pytest.raises(ToolUnfit, match="refuses known-good code too: no libLLVM"):
        TOOLS["opencl"]().check(b"anything", "")
