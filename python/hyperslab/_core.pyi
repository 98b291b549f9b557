from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, final

from numpy.typing import NDArray

VERSION: str

# (name, slab_attr_kind, dtype, implied, value)
_Attr: TypeAlias = tuple[str, int, str, bool, Any]
# array, first, urls, then the bytes of url, offset, length, raw_bounds and raw
_Columns: TypeAlias = tuple[str, int, tuple[bytes, ...], bytes, bytes, bytes, bytes | None, bytes]
# For each axis, (start, step, count) or the bytes of an int64 list.
_Index: TypeAlias = tuple[tuple[int, int, int] | bytes, ...]
# A list receives variable-length elements.
_Out: TypeAlias = NDArray[Any] | list[Any] | None
# The bytes of mean and std, and their shape.
_Norm: TypeAlias = tuple[bytes, bytes, tuple[int, ...]]
# array, index, a bit for each pointwise axis, out, decode, and optionally (kind, size), norm,
# transform, what NaN becomes, and whether a value that does not fit is an error
_Request: TypeAlias = (
    tuple[Array, _Index, int, _Out, bool]
    | tuple[
        Array,
        _Index,
        int,
        _Out,
        bool,
        tuple[int, int],
        _Norm | None,
        str | None,
        float | None,
        bool,
    ]
)

# slab_kind, size and unit
_DType: TypeAlias = tuple[int, int, str]
# Elements in C order; those of variable length are a tuple.
_Elements: TypeAlias = bytes | tuple[bytes, ...]
# name, slab_attr_kind, dtype, implied, value
_NewAttr: TypeAlias = tuple[bytes, int, _DType, bool, _Elements]
# name, attributes, and each dimension's name, length and whether it is unlimited
_NewGroup: TypeAlias = tuple[bytes, tuple[_NewAttr, ...], tuple[tuple[bytes, int, bool], ...]]
# Values, or the `array`, `index` and `axes` of slab_builder_add_view.
_Content: TypeAlias = tuple[_DType, _Elements] | tuple[Array, _Index, tuple[int, ...]]
# name, shape, dimensions, attributes, content, and the fields of records
_NewArray: TypeAlias = tuple[
    bytes, tuple[int, ...], tuple[bytes, ...], tuple[_NewAttr, ...], _Content, str | None
]

class _Storage(TypedDict):
    parts: int
    codecs: str
    compressed: bool
    unreadable: str | None
    named_dims: bool
    text: bool
    # As in slab_array_info.
    partial_reads: bool
    regular: bool
    convention: str | None  # "netcdf3", "netcdf4", "zarr2" or "zarr3"
    contiguous: bool
    shards: tuple[int, ...] | None
    compressor: str | None
    checksum: str | None
    shuffled: bool
    declared: str | None
    fields: str | None

@final
class Context:
    def stats(self) -> dict[str, Any]: ...

@final
class Dataset:
    def describe(self) -> tuple[str, str, int, str | None]: ...
    def names(self) -> list[str]: ...
    def groups(self) -> list[tuple[str, tuple[_Attr, ...], list[tuple[str, int, bool]]]]: ...
    def array(self, position: int, /) -> Array: ...
    def save(self, url: bytes, /) -> None: ...
    def serialize(self) -> bytes: ...
    def digest(self) -> str: ...

@final
class Array:
    def describe(self) -> tuple[tuple[int, ...], tuple[str, ...], tuple[int, ...], str, str]: ...
    def storage(self) -> _Storage: ...
    def attrs(self) -> tuple[_Attr, ...]: ...
    def chunk_lengths(self, axis: int, /) -> tuple[int, ...]: ...
    def part_lengths(self, axis: int, /) -> tuple[int, ...]: ...
    def excerpt(self, start: tuple[int, ...], stop: tuple[int, ...], /) -> Dataset: ...

@final
class Store:
    def url(self) -> str: ...

@final
class Result:
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Pending:
    def start(self, announce: bool, /) -> None: ...
    def wait(self) -> None: ...
    def cancel(self) -> None: ...

@final
class Rechunker:
    # target, arrays, passes, bytes, scratch, memory, done, report
    def plan(self) -> tuple[str, list[tuple[str, Any]], list[Any], int, int, int, int, str]: ...
    def begin(self) -> None: ...
    def attach(self) -> None: ...
    # Tasks are the bytes of a uint64 list.
    def pending(self, number: int, /) -> bytes: ...
    def run(self, number: int, tasks: bytes, /) -> None: ...
    def finish(self, progress: Callable[[int, int], object] | None, /) -> None: ...
    def discard(self) -> None: ...
    def only_adds(self) -> bool: ...
    def close(self) -> None: ...

def configure(errors: dict[int, Any], warning: type[Warning], main_thread: int, /) -> None: ...
def stop_callbacks() -> None: ...
def parse_size(text: str, /) -> int: ...
def context(
    *,
    memory: int = ...,
    threads: int = ...,
    cache: int = ...,
    cache_dir: bytes = ...,
    cache_dir_size: int = ...,
    memcached: str = ...,
    revalidate: str = ...,
    missing: str = ...,
    storage_options: str = ...,
    retry_timeout: float = ...,
    lease_timeout: float = ...,
    credentials: Callable[[str], bytes | str] | None = ...,
) -> Context: ...
def result(context: Context, size: int, /) -> Result: ...

# `options` are OpenOptions.keywords().
def open(context: Context, sources: tuple[bytes, ...], /, **options: Any) -> Dataset: ...
def open_references(
    context: Context,
    json: bytes,
    columns: tuple[_Columns, ...],
    origin: bytes | None,
    /,
    **options: Any,
) -> Dataset: ...
def join(context: Context, datasets: tuple[Dataset, ...], /, **options: Any) -> Dataset: ...
def find_sources(
    context: Context, sources: tuple[bytes, ...], not_in: bytes = ..., /
) -> list[str]: ...
def survey(context: Context, folders: tuple[bytes, ...], /) -> str: ...
def extract(
    dataset: Dataset,
    path: bytes,
    variables: tuple[bytes, ...],
    selector: tuple[Any, ...],
    overwrite: bool,
    /,
) -> None: ...
def save_references(dataset: Dataset, url: bytes, /) -> None: ...
def references(dataset: Dataset, record_size: int, visit: Callable[..., None], /) -> str: ...
def detect_format(context: Context, source: bytes, /) -> str: ...
def build(
    context: Context,
    origin: Dataset | None,
    groups: tuple[_NewGroup, ...],
    arrays: tuple[_NewArray, ...],
    /,
) -> Dataset: ...
def store(adapter: object, name: str, data: Any, /) -> Store: ...
def adapters_of(dataset: Dataset, /) -> list[Any]: ...
def restore(context: Context, data: bytes, /) -> Dataset: ...
def fetch(context: Context, url: bytes, limit: int, /) -> bytes: ...
def read(requests: tuple[_Request, ...], /) -> None: ...
def explain(request: _Request, /) -> dict[str, int]: ...
def prefetch(request: _Request, wait: bool, /) -> None: ...
def pending(requests: tuple[_Request, ...], /) -> Pending: ...
def next_completed() -> Pending: ...

# `keywords` are those of _reduce.job.Job.call.
def reduce(parts: int = ..., next: Callable[[int], bytes] = ..., /, **keywords: Any) -> None: ...
def reduce_part(part: int, parts: int, /, **keywords: Any) -> bytes: ...
def reduce_explain(**keywords: Any) -> dict[str, Any]: ...
def rechunker(
    dataset: Dataset,
    target: bytes,
    /,
    *,
    scratch: bytes,
    chunks: tuple[tuple[bytes, int], ...],
    shards: tuple[tuple[bytes, int], ...],
    variables: tuple[bytes, ...],
    selector: tuple[Any, ...],  # a _selector.Selector
    dtype: tuple[int, int],
    zarr_format: int,
    compressor: str,
    workers: int,
    lease: float,
    overwrite: bool,
    encoding: str | None,
    append: str | None,
    rewrite: bool,
) -> Rechunker: ...
