"""Runs a kernel's IR over a grid, on tensors in main memory, and checks every address that it uses.

Blocks run one after another. One that goes round a `while` loop lets the others run first, so that kernels
which wait for each other finish: cooperative reductions and split scans.
"""

import collections
import ctypes
import itertools
import re
from typing import Any, Dict, Generator, List, Sequence, Tuple

import numpy as np

from .refusal import Unsupported
from .triton_ops import ELEMENTWISE, Compute, computation, convert, from_bits, held_as, stored_as, to_bits
from .ttir import Region, Statement, types_in

# A pointer is the number of its argument, shifted by this, plus a byte offset into the argument's storage.
_ARGUMENT_SHIFT = 48
# Some seconds' worth, and well short of what counts as a hang.
_MOST_STATEMENTS = 600_000

_ATOMICS = {"add": "addi", "fadd": "addf", "and": "andi", "or": "ori", "xor": "xori"}
_ATOMICS.update(max="maxsi", min="minsi", umax="maxui", umin="minui")
_ENDS = ("scf.yield", "scf.condition", "tt.reduce.return", "tt.scan.return", "tt.return")
_WITHOUT_EFFECT = ("ttg.barrier", "gpu.barrier", "llvm.intr.assume", "tt.print")

Values = Dict[str, Any]
Running = Generator[None, None, List[Any]]


class IllegalAccess(RuntimeError):
    """What a GPU would punish with a fault, or with whatever lies at the address."""


class DeviceAssertion(RuntimeError):
    pass


class Launch:
    def __init__(self, kernel: Statement, arguments: Dict[str, Any], grid: Sequence[int]) -> None:
        """`arguments` are the kernel's, by name and in order, without the constant ones."""
        self._body, self._grid = kernel.regions[0], grid
        self._buffers: List[Tuple[str, Any]] = []
        self._statements_run = 0
        self._arguments: Values = {}
        parameters = re.findall(r"(%\w+): ([^%]*)", kernel.text)
        assert len(parameters) == len(arguments), "the kernel takes other arguments"
        for (parameter, declaration), (name, value) in zip(parameters, arguments.items()):
            _, element, is_pointer = types_in(declaration)[0]
            self._arguments[parameter] = self._map(name, value) if is_pointer else convert(value, element)

    def run(self) -> None:
        blocks = itertools.product(*map(range, reversed(self._grid)))
        waiting: collections.deque[Running] = collections.deque()
        fresh = (self._run(self._body, {**self._arguments, **dict(zip("zyx", block))}) for block in blocks)
        with np.errstate(all="ignore"):
            while (block := next(fresh, None) or (waiting.popleft() if waiting else None)) is not None:
                if next(block, "ended") != "ended":
                    waiting.append(block)

    def _map(self, name: str, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        size = storage.nbytes() if tensor.data_ptr() else 0
        memory = (ctypes.c_uint8 * size).from_address(storage.data_ptr()) if size else bytearray()
        self._buffers.append((name, np.frombuffer(memory, np.uint8)))
        offset = tensor.storage_offset() * tensor.element_size()
        return np.int64((len(self._buffers) << _ARGUMENT_SHIFT) + offset)

    def _run(self, region: Region, values: Values) -> Running:
        """Returns the operands of the statement that ends the region."""
        self._count(len(region.statements))
        for statement in region.statements:
            if statement.regions:
                results = yield from self._run_regions(statement, values)
                values.update(zip(statement.results, results))
                continue
            operands = [values[operand] for operand in statement.operands]
            if statement.compute is None:
                if statement.name in _ENDS:
                    return operands
                if statement.name not in _EFFECTS and statement.name not in _WITHOUT_EFFECT:
                    statement.compute = computation(statement)
            if statement.compute is not None:
                result = statement.compute(*operands)
            elif statement.name in _EFFECTS:
                result = _EFFECTS[statement.name](self, statement, values, *operands)
            if statement.results:
                values.update(zip(statement.results, result if isinstance(result, tuple) else [result]))
        return []

    def _count(self, statements: int) -> None:
        self._statements_run += statements
        if self._statements_run > _MOST_STATEMENTS:
            raise Unsupported("a kernel runs too long for the simulated GPU")

    def _run_regions(self, statement: Statement, values: Values) -> Running:
        names, regions = statement.operands, statement.regions
        if statement.name == "scf.if":
            taken = regions[:1] if values[names[0]] else regions[1:]
            return (yield from self._run(taken[0], values)) if taken else []
        if statement.name == "scf.for":
            start, stop, step = (values[name] for name in names[1:4])
            carried = [values[name] for name in names[5::2]]
            for index in range(int(start), int(stop), int(step)):
                values.update(zip([names[0], *names[4::2]], [start.dtype.type(index), *carried]))
                carried = yield from self._run(regions[0], values)
            return carried
        if statement.name == "scf.while":
            carried = [values[name] for name in names[1::2]]
            while True:
                values.update(zip(names[::2], carried))
                goes_on, *carried = yield from self._run(regions[0], values)
                if not goes_on:
                    return carried
                values.update(zip(regions[1].parameters, carried))
                carried = yield from self._run(regions[1], values)
                yield
        if statement.name not in ("tt.reduce", "tt.scan"):
            raise Unsupported(f"the simulated GPU lacks {statement.name}")
        axis = statement.number("axis")
        rows = [np.moveaxis(values[name], axis, 0) for name in names]
        if statement.name == "tt.reduce":
            return (yield from self._reduce(regions[0], values, rows))
        order = slice(None, None, -1 if "reverse = true" in statement.text else 1)
        rows = yield from self._scan(regions[0], values, [row[order] for row in rows])
        return [np.moveaxis(row[order], 0, axis) for row in rows]

    def _combine(self, region: Region, values: Values, left: List[Any], right: List[Any]) -> Running:
        """The region is written for scalars, and is given whole arrays."""
        values.update(zip(region.parameters, left + right))
        results = yield from self._run(region, values)
        return [np.broadcast_to(result, left[0].shape) for result in results]

    def _reduce(self, region: Region, values: Values, rows: List[Any]) -> Running:
        """As a tree of neighbours. A block's sizes are powers of two."""
        while len(rows[0]) > 1:
            rows = yield from self._combine(region, values, [r[::2] for r in rows], [r[1::2] for r in rows])
        return [row[0] for row in rows]

    def _scan(self, region: Region, values: Values, rows: List[Any]) -> Running:
        done = 1
        while done < len(rows[0]):
            ends = yield from self._combine(
                region, values, [r[:-done] for r in rows], [r[done:] for r in rows]
            )
            rows = [np.concatenate([row[:done], end]) for row, end in zip(rows, ends)]
            done *= 2
        return rows

    def _locate(self, verb: str, pointers: Any, element: str) -> Tuple[Any, Any]:
        """The elements of the storage that the pointers are into, and their indices in it."""
        dtype = stored_as(element)
        if pointers.size == 0:
            return np.empty(0, dtype), pointers
        number = (int(pointers[0]) + (1 << _ARGUMENT_SHIFT - 1)) >> _ARGUMENT_SHIFT
        if not 0 < number <= len(self._buffers):
            raise IllegalAccess(f"a kernel {verb} far outside its buffers")
        name, memory = self._buffers[number - 1]
        memory = memory[: len(memory) - len(memory) % dtype.itemsize].view(dtype)
        indices = (pointers - (number << _ARGUMENT_SHIFT)) // dtype.itemsize
        for index in (indices.min(), indices.max()):
            if not 0 <= index < len(memory):
                raise IllegalAccess(f"a kernel {verb} outside its buffer\n{name}[{index}] of {len(memory)}")
        return memory, indices

    def _load(self, statement: Statement, _: Values, pointers: Any, mask: Any = True, other: Any = 0) -> Any:
        element = statement.types[0].element
        pointers, mask = np.broadcast_arrays(pointers, mask)
        memory, indices = self._locate("reads", pointers[mask], element)
        result = np.full(pointers.shape, other, held_as(element))
        result[mask] = from_bits(memory[indices], element)
        return result

    def _store(self, statement: Statement, _: Values, pointers: Any, value: Any, mask: Any = True) -> None:
        element = statement.types[0].element
        pointers, value, mask = np.broadcast_arrays(pointers, value, mask)
        memory, indices = self._locate("writes", pointers[mask], element)
        memory[indices] = to_bits(value[mask], element)

    def _atomic(self, statement: Statement, _: Values, pointers: Any, value: Any, mask: Any = True) -> Any:
        element, kind = statement.types[0].element, statement.words[0]
        update: Compute = (lambda old, new: new) if kind == "exch" else ELEMENTWISE[_ATOMICS[kind]]
        pointers, value, mask = np.broadcast_arrays(pointers, value, mask)
        memory, indices = self._locate("updates", pointers[mask], element)
        given, found = value[mask], np.zeros_like(value[mask])
        lanes = np.arange(len(indices))
        # In each round, the first of the remaining lanes for each address.
        while len(lanes):
            self._count(10)
            firsts = np.unique(indices[lanes], return_index=True)[1]
            now, lanes = lanes[firsts], np.delete(lanes, firsts)
            found[now] = from_bits(memory[indices[now]], element)
            memory[indices[now]] = to_bits(convert(update(found[now], given[now]), element), element)
        result = np.zeros(value.shape, value.dtype)
        result[mask] = found
        return result

    def _assert(self, statement: Statement, _: Values, holds: Any) -> None:
        if not holds.all():
            raise DeviceAssertion(statement.strings[0])

    def _block_index(self, statement: Statement, values: Values) -> Any:
        return np.int32(values[statement.words[0]])

    def _block_count(self, statement: Statement, _: Values) -> Any:
        return np.int32(self._grid["xyz".index(statement.words[0])])


_EFFECTS: Dict[str, Any] = {
    "tt.load": Launch._load,
    "tt.store": Launch._store,
    "tt.atomic_rmw": Launch._atomic,
    "tt.assert": Launch._assert,
    "tt.get_program_id": Launch._block_index,
    "tt.get_num_programs": Launch._block_count,
}
