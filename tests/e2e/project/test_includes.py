"""The linter of includes finds each way of going against an arrow."""

import pytest

from includes import faults

TREE = {
    "include/format/trace.h": '#include "format/event.h"',
    "include/format/event.h": "#include <stdint.h>",
    "include/replay/replay.h": '#include "format/trace.h"',
    "format/frame.h": "",
    "format/columns/delta.c": '#include "../frame.h"\n#include "generated.inc"\n'
                              "const int deltas[] = { 1 };\nint delta_size(void)\n{\n}",
    "format/columns/delta.h": "",
    "format/rows/row.h": '#include "../columns/delta.h"',
    "include/format/gaps.h": "",
    "cli/main.c": '#include "replay/replay.h"\n#include "format/gaps.h"',
}


@pytest.mark.parametrize("path, text, expected", [
    ("analyze/a.c", '#include "format/trace.h"', None),
    ("bpf/a.h", '#include "format/event.h"', None),
    ("bpf/a.h", '#include "format/trace.h"', "bpf/a.h:1: bpf/ may not use format/trace.h"),
    ("analyze/a.c", '#include "replay/replay.h"', "analyze/ may not use replay/replay.h"),
    ("analyze/a.c", "# include <replay/replay.h>", "analyze/ may not use replay/replay.h"),
    ("include/format/gaps.h", '#include "replay/replay.h"', "format/ may not use"),
    ("analyze/a.c", '#include "../format/frame.h"', "format/frame.h is private to format/"),
    ("cli/html/a.c", '#include "../format/frame.h"', "private"),  # found by way of include/
    ("include/format/event.h", '#include "../../format/frame.h"', "private"),
    ("analyze/a.c", '#include "../include/format/trace.h"', 'write "format/trace.h"'),
    ("format/columns/a.c", '#include "../rows/row.h"', "a circle of rooms"),
    ("format/frame.c", '#include "columns/delta.h"', "a circle of files"),
    ("format/frame.c", "int frame_size(void)\n{\n\treturn delta_size();\n}", "a circle of files"),
    ("format/frame.h", "static inline int f(void)\n{\n\treturn deltas[0];\n}", "a circle of files"),
    ("format/frame.h", "int delta_size(void);", None),
    ("format/frame.c", 'int f(void)\n{\n\treturn a->deltas + g("deltas"); /* deltas */\n}', None),
    ("include/format/inner.h", "", "no other folder uses it"),
])
def test_a_change_has_its_one_fault(tmp_path, path, text, expected):
    for name, content in {**TREE, path: text}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    found = list(faults(tmp_path))
    assert [expected in line for line in found] == ([True] if expected else []), found
