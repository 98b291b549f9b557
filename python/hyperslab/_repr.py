"""Text and notebook views of datasets and arrays. They read no data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._array import Array
    from ._dataset import Dataset

MAX_ROWS = 60
_Rows = list[Sequence[str]]


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def _limited(rows: Iterable[Sequence[str]], total: int) -> _Rows:
    shown = list(islice(rows, MAX_ROWS))
    return shown if total <= MAX_ROWS else [*shown, [f"... {total - MAX_ROWS} more"]]


def _attr_rows(attrs: Mapping[str, Any]) -> _Rows:
    def brief(value: object) -> str:
        text = " ".join(str(value).split())
        return text if len(text) <= 70 else text[:67] + "..."

    return _limited(((name, brief(value)) for name, value in attrs.items()), len(attrs))


def _axes(array: Array) -> str:
    sizes = (f"{dim}: {size}" for dim, size in zip(array.dims, array.shape, strict=True))
    return f"({', '.join(sizes)})"


def _array_parts(array: Array) -> tuple[str, dict[str, _Rows]]:
    storage = array._handle.storage()
    rows: _Rows = [("chunks", str(array.chunks)), ("codecs", storage["codecs"] or "none")]
    if storage["parts"] > 1:
        rows.append(("parts", str(storage["parts"])))
    if array.decoded_dtype != array.dtype:
        rows.append(("decodes to", str(array.decoded_dtype)))
    if storage["unreadable"]:
        rows.append(("unreadable", storage["unreadable"]))
    title = f"hyperslab.Array {array.name!r} {_axes(array)} {array.dtype}, {_size(array.nbytes)}"
    return title, {"Storage": rows, "Attributes": _attr_rows(array.attrs)}


def _dataset_parts(dataset: Dataset) -> tuple[str, dict[str, _Rows]]:
    title = f"hyperslab.Dataset {dataset.source}"
    if dataset._open is None:
        return f"{title} (closed)", {}
    if dataset.source_count > 1:
        title += f" and {dataset.source_count - 1} more"
    if dataset.concat_dim:
        title += f" along {dataset.concat_dim}"
    arrays = (
        (a.name or '""', _axes(a), str(a.dtype), _size(a.nbytes), f"chunks {a.chunks}")
        for a in dataset.values()
    )
    groups = [name for name in dataset.groups if name]
    return f"{title} ({dataset.format})", {
        "Arrays": _limited(arrays, len(dataset)),
        "Groups": _limited(([name] for name in groups), len(groups)),
        "Attributes": _attr_rows(dataset.attrs),
    }


def _printable(text: str) -> str:
    """Names come from files, and must neither drive a terminal nor fail to encode."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _text(title: str, sections: dict[str, _Rows]) -> str:
    lines = [f"<{_printable(title)}>"]
    for heading, cells in sections.items():
        rows = [list(map(_printable, row)) for row in cells]
        if rows:
            widths = [max(len(r[n]) for r in rows if n < len(r)) for n in range(len(rows[0]))]
            lines.append(f"{heading}:")
            lines += [f"    {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
    return "\n".join(lines)


def _html(title: str, sections: dict[str, _Rows]) -> str:
    html = [f"<div><strong>{escape(_printable(title))}</strong>"]
    for heading, rows in sections.items():
        if rows:
            state = "" if heading == "Attributes" else " open"
            html.append(f"<details{state}><summary>{heading}</summary><table>")
            for row in rows:
                shown = map(_printable, row)
                cells = (f'<td style="text-align:left">{escape(cell)}</td>' for cell in shown)
                html.append(f"<tr>{''.join(cells)}</tr>")
            html.append("</table></details>")
    return "".join(html) + "</div>"


def array_text(array: Array) -> str:
    return _text(*_array_parts(array))


def array_html(array: Array) -> str:
    return _html(*_array_parts(array))


def dataset_text(dataset: Dataset) -> str:
    return _text(*_dataset_parts(dataset))


def dataset_html(dataset: Dataset) -> str:
    return _html(*_dataset_parts(dataset))
