"""Check the C sources for allocation outside the allocator and includes against the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

READ_LAYERS = {"base", "store", "codec", "manifest", "cache", "read"}
SCAN_LAYERS = READ_LAYERS | {"cf", "select", "scan"}
# What each folder of src/ may include, beside itself and the public headers.
LAYERS = {
    "base": set(),
    "store": {"base"},
    "codec": {"base"},
    "manifest": {"base", "store", "codec"},
    "cf": {"base", "store", "codec", "manifest"},
    "format": {"base", "store", "codec", "manifest", "cf"},
    "cache": {"base"},
    "read": READ_LAYERS,
    "select": READ_LAYERS | {"cf"},
    "scan": SCAN_LAYERS,
    "join": SCAN_LAYERS | {"format"},
    "export": SCAN_LAYERS | {"format", "join"},
    "reduce": SCAN_LAYERS,
    "survey": SCAN_LAYERS | {"format"},
    "rechunk": SCAN_LAYERS | {"format", "join", "export"},
    "api": SCAN_LAYERS | {"format", "join", "export", "reduce", "rechunk", "survey"},
}
ALLOCATOR = Path("src/base/mem.c")
RAW_ALLOCATION = re.compile(
    r"(?<![\w.>])(malloc|calloc|realloc|reallocarray|free|strn?dup|v?asprintf|aligned_alloc"
    r"|posix_memalign|mmap|munmap)\s*\("
)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.S)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.M)


def wrong_includes(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """The front ends may include no layer at all."""
    layer = path.parts[1] if path.parts[0] == "src" else None
    allowed = LAYERS[layer] | {layer} if layer else set()
    for match in INCLUDE.finditer(text):
        folder = match[1].partition("/")[0]
        if folder == ".." or (folder in LAYERS and folder not in allowed):
            yield text.count("\n", 0, match.end()) + 1, f"may not include {match[1]}"


def raw_allocations(path: Path, text: str) -> Iterator[tuple[int, str]]:
    if path.parts[0] != "src" or path == ALLOCATOR:
        return
    code = COMMENT_OR_LITERAL.sub(lambda match: "\n" * match[0].count("\n"), text)
    for match in RAW_ALLOCATION.finditer(code):
        yield code.count("\n", 0, match.start()) + 1, f"calls {match[1]}; use base/mem.h"


def faults(root: Path) -> Iterator[str]:
    for folder in ("src", "cli", "python"):
        for file in sorted((root / folder).rglob("*.[ch]")):
            path, text = file.relative_to(root), file.read_text()
            for line, fault in [*wrong_includes(path, text), *raw_allocations(path, text)]:
                yield f"{path}:{line}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if sys.argv[1:] else ROOT)) or 0)
