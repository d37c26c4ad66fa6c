"""What the processor offers, as numba sees it. `NUMBA_CPU_FEATURES` can make it stand for an older one."""

from typing import NamedTuple

from numba.core import codegen, config


class DotProduct(NamedTuple):
    """An instruction that multiplies the small integers in each 32-bit word of two registers, and sums each word's."""

    feature: str
    intrinsic: str
    words: int  # In a register.
    dtype: str
    offset: int = 0  # Added to one operand, if that must be unsigned.
    accumulates: bool = True


# From the fastest. AVX2's product of bytes saturates, so it gets 16 bits, and every processor finds the same sums.
DOT_PRODUCTS = (
    DotProduct("avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 16, "int8", offset=128),
    DotProduct("avxvnni", "llvm.x86.avx512.vpdpbusd.256", 8, "int8", offset=128),
    DotProduct("avx512bw", "llvm.x86.avx512.pmaddw.d.512", 16, "int16", accumulates=False),
    DotProduct("avx2", "llvm.x86.avx2.pmadd.wd", 8, "int16", accumulates=False),
    DotProduct("dotprod", "llvm.aarch64.neon.sdot.v4i32.v16i8", 4, "int8"),
)

_listed = getattr(config, "CPU_FEATURES", None)
FEATURES = {
    name[1:] for name in (codegen.get_host_cpu_features() if _listed is None else _listed).split(",") if name[:1] == "+"
}
REGISTER_FLOATS = 16 if "avx512f" in FEATURES else 8 if "avx" in FEATURES else 4
DOT_PRODUCT = next((one for one in DOT_PRODUCTS if one.feature in FEATURES), None)
