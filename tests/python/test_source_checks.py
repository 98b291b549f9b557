"""The source check finds what it is there to find."""

import subprocess
import sys
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "scripts/check_sources.py"


def test_raw_allocation_and_upward_includes_are_named(tmp_path):
    sources = {
        "src/base/mem.c": "void *p = malloc(1);",
        "src/cache/a.c": '#include "base/mem.h"\n/* free(x) */ ops->free(x); slab_free("free(");',
        "src/cache/b.c": '/*\n*/\n#include "read/read.h"\nvoid *p = malloc (1);',
        "cli/main.c": '#include "hyperslab.h"\n#include "base/mem.h"\nfree(p);',
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "src/cache/b.c:3: may not include read/read.h",
        "src/cache/b.c:4: calls malloc; use base/mem.h",
        "cli/main.c:2: may not include base/mem.h",
    ]
