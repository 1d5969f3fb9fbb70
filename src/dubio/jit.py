"""How kernels are compiled, and the few instructions that Numba has no vectorisable spelling for."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import event

from dubio.progress import log

# Its annotations describe the function that emits code, and not the call that a kernel makes.
intrinsic: Any = extending.intrinsic

# Sums may be reordered and multiplications fused. NaN keeps its meaning, so that kernels can detect it.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # callers allocate, so there are no references to count
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


class _Compiling(event.Listener):
    """Says once why a run stands still. Numba sends no such event for a kernel that it finds on disk."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        compiled = started.data["dispatcher"]
        # All of the program's functions come here. Generated ones, such as SymPy's, have no module.
        if self.has_spoken or not (compiled.py_func.__module__ or "").startswith("dubio."):
            return
        self.has_spoken = True
        if compiled.stats.cache_path:
            log.warning("Compiling for this machine, which takes some seconds. Later runs reuse the result.")
        else:
            log.warning("Compiling, which takes some seconds. To keep the result, set NUMBA_CACHE_DIR.")

    def on_end(self, ended: event.Event) -> None:
        pass


COMPILING = _Compiling()
event.register("numba:compile", COMPILING)


class _LoadingContext:
    """Numba's target context, as a kernel's cache sees it.

    The cache calls `refresh` first, which imports all that Numba can compile, and SciPy's BLAS: a fifth of
    a short run. Finished code that allocates nothing needs none of it, and the compiler refreshes for itself.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, release the GIL, and cache on disk if there is anywhere to write."""
    try:
        cached = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        return numba.njit(nogil=True, **_OPTIONS)(function)
    if extending.is_jitted(cached):  # which it is not under NUMBA_DISABLE_JIT
        cached.targetctx = _LoadingContext(cached.targetctx)  # type: ignore[assignment]
    return cached


def finite(function: Callable[..., Any]) -> Any:
    """Like `inline`, for arithmetic on values known to be finite, where 0·x can be dropped."""
    options: dict[str, Any] = _INNER | {"fastmath": _OPTIONS["fastmath"] | {"nnan", "ninf"}}
    return numba.njit(forceinline=True, **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, which dissolves into the loop that calls it."""
    return numba.njit(forceinline=True, **_INNER)(function)


def loop(function: Callable[..., Any]) -> Any:
    """A loop that kernels call. It stays a function of its own, so it is vectorised and compiled once."""
    return numba.njit(**_INNER)(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """A contiguous read-only view. Numba would compile a second time for a writable array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without the test for a negative index that stops a loop from vectorising."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.gep(data, [arguments[1]], inbounds=True))

    return array.dtype(array, numba.intp), emit


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array.flat[index] = value`, as unchecked as `at`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        builder.store(arguments[2], builder.gep(data, [arguments[1]], inbounds=True))

    return numba.void(array, numba.intp, array.dtype), emit


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    """The bits of a float32."""
    return numba.int32(numba.float32), _bitcast


@intrinsic
def float_of(_: Any, bits: Any) -> Any:
    """The float32 with these bits."""
    return numba.float32(numba.int32), _bitcast


def _extreme(name: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        function = builder.module.declare_intrinsic(name, [kind], ir.FunctionType(kind, [kind, kind]))
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return emit


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """`max` of two floats that are not NaN, as one instruction."""
    return first(first, first), _extreme("llvm.maxnum")


@intrinsic
def smaller(_: Any, first: Any, second: Any) -> Any:
    """`min` of two floats that are not NaN, as one instruction."""
    return first(first, first), _extreme("llvm.minnum")


#: `equal_to` compares this many integers at once, and gives EVERY if all match.
RUN = 32
EVERY = 2**RUN - 1


@intrinsic(prefer_literal=True)
def equal_to(_: Any, array: Any, first: Any, value: Any, shift: Any) -> Any:
    """An integer whose bit i says whether `array.flat[first + i] >> shift == value`, for i below RUN."""
    if not isinstance(shift, numba.types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        vector, lanes = ir.VectorType(arguments[2].type, RUN), ir.VectorType(ir.IntType(32), RUN)
        run = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(one, one, lanes([0] * RUN))
        same = builder.icmp_unsigned("==", builder.lshr(run, vector([shift.literal_value] * RUN)), wanted)
        return builder.zext(builder.bitcast(same, ir.IntType(RUN)), ir.IntType(64))

    return numba.int64(array, numba.intp, array.dtype, shift), emit


@intrinsic
def sum_where(_: Any, array: Any, first: Any, members: Any) -> Any:
    """The float64 sum of the float32 `array.flat[first + i]` for which bit i of `members` is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        narrow, wide = ir.VectorType(ir.FloatType(), RUN), ir.VectorType(ir.DoubleType(), RUN)
        run = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), narrow.as_pointer()), align=1)
        chosen = builder.bitcast(
            builder.trunc(arguments[2], ir.IntType(RUN)), ir.VectorType(ir.IntType(1), RUN)
        )
        sums = builder.fpext(builder.select(chosen, run, narrow([0.0] * RUN)), wide)
        while (half := sums.type.count // 2) > 0:
            lanes = ir.VectorType(ir.IntType(32), half)
            halves = (lanes(list(range(start, start + half))) for start in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, part) for part in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return numba.float64(array, numba.intp, numba.int64), emit


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The position of an integer's lowest set bit."""
    return numba.int64(numba.int64), lambda _, builder, __, given: builder.cttz(given[0], ir.IntType(1)(1))


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    """The number of an integer's set bits."""
    return numba.int64(numba.int64), lambda _, builder, __, given: builder.ctpop(given[0])
