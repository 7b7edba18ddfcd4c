"""The processor that code is compiled for. It stands apart so that reusing a run loads no compiler."""

from functools import cache

from llvmlite import binding


@cache
def processor() -> str:
    """The processor's model and instruction sets. Code for one may crash or round differently on another."""
    return f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"
