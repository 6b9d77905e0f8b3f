"""Keeps BMv2 from zeroing the compiler's temporaries for every packet.

It zeroes all metadata, one field at a time, and p4c makes metadata of every local variable. P4
gives those no value before they are assigned, so they can lie in a header, which is not zeroed.
"""

import json
import sys
from pathlib import Path
from typing import Any

SCRATCH = "scratch"


def _is_local(header: dict[str, Any], field: str) -> bool:
    shared = header["name"] == "standard_metadata" or field.startswith("metadata_t.")
    return header["metadata"] and not shared


def _moved(node: Any, new_names: dict[tuple[str, str], str]) -> Any:
    match node:
        case [str(header), str(field)] if (header, field) in new_names:
            return [SCRATCH, new_names[header, field]]
        case list():
            return [_moved(item, new_names) for item in node]
        case dict():
            return {key: _moved(value, new_names) for key, value in node.items()}
    return node


def _padded(fields: list[list[Any]]) -> list[list[Any]]:
    return [*fields, ["padding", 8 - sum(field[1] for field in fields) % 8, False]]


def trim(program: dict[str, Any]) -> dict[str, Any]:
    types = {kind["name"]: kind["fields"] for kind in program["header_types"]}
    new_names, scratch, headers = {}, [], []
    for header in program["headers"]:
        kept = []
        for name, *shape in types[header["header_type"]]:
            if _is_local(header, name):
                new_names[header["name"], name] = f"{header['name']}.{name}"
                scratch.append([f"{header['name']}.{name}", *shape])
            else:
                kept.append([name, *shape])
        if header["name"] == "scalars":
            types[header["header_type"]][:] = _padded(kept)
        if kept:
            headers.append(header)
    headers.append({"name": SCRATCH, "header_type": SCRATCH, "metadata": False})
    program["headers"] = [header | {"id": number} for number, header in enumerate(headers)]
    program["header_types"].append({"name": SCRATCH, "id": len(types), "fields": _padded(scratch)})
    # Tables and hashes read an invalid header as zeros.
    [parser] = program["parsers"]
    start = next(state for state in parser["parse_states"] if state["name"] == parser["init_state"])
    validate = {"op": "add_header_fast", "parameters": [{"type": "header", "value": SCRATCH}]}
    start["parser_ops"].insert(0, {"op": "primitive", "parameters": [validate]})
    return dict(_moved(program, new_names))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(json.dumps(trim(json.loads(path.read_text()))))
