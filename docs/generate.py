"""Writes dialect.md and passes.md from the definitions of the ops and passes. `--check` only compares them.

It needs tile-translate and tile-opt on PATH: `source ci/env` first.
"""

import argparse
import difflib
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LLVM = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"))
NOTICE = "<!-- Written by docs/generate.py from {}. Do not edit. -->"


def run(*command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    ended = subprocess.run(command, input=stdin, cwd=ROOT, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"{command[0]} failed:\n{ended.stderr}")
    return ended


# The dialect


def one_line(label: str, table: str) -> str:
    """One of mlir-tblgen's tables of operands, results or attributes, as a sentence."""
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.M)
    rows += re.findall(r"<code>(\w+)</code></td><td>.*</td><td>(.*)</td>", table)
    plain = {"any type": "", "variadic of any type": "any number", "unit attribute": "a flag"}
    notes = [(name, plain.get(note, re.sub(" of any type values| attribute", "", note))) for name, note in rows]
    return f"- {label}: " + ", ".join(f"`{name}` ({note})" if note else f"`{name}`" for name, note in notes) + "\n"


def upstream_ops() -> str:
    kinds = (ROOT / "dialects/ir/src/kind.rs").read_text().split("is_scheduled {")[0]
    names = sorted(re.findall(r'"(\w+)\.(\w+)"', kinds))
    rows = [
        f"| `{dialect}` | {', '.join(f'`{op}`' for owner, op in names if owner == dialect)} |\n"
        for dialect in ["arith", "math", "scf", "ub"]
    ]
    return "## Upstream ops\n\nA program may also use these.\n\n| dialect | ops |\n|---|---|\n" + "".join(rows)


def whole_program() -> str:
    program = (ROOT / "examples/vector_add.mlir").read_text().split("\n// The tests run it")[0]
    return f"## A whole program\n\n<!-- from: examples/vector_add.mlir -->\n```mlir\n{program}```\n\n"


def dialect_page() -> str:
    ods = "dialects/ir/ods"
    includes = ["-I", ods, "-I", str(LLVM / "include")]
    text = run(LLVM / "bin/mlir-tblgen", "-gen-dialect-doc", "-dialect=tile", *includes, f"{ods}/TileOps.td").stdout
    index = " ·\n".join(f"[`{op}`](#tile{op})" for op in re.findall(r"^### `tile\.(\w+)`", text, re.M))
    guide = (
        "Syntax is given in MLIR's notation: `$name` is an operand or attribute, `(...)?` is optional, and\n"
        "`oilist(a | b)` takes any of its parts in any order. [Tools](tools.md#hints) lists the hints."
    )
    # What concerns only the C++ classes goes. Each enum's cases already stand where it is used.
    for pattern, replacement in [
        (r"<!--.*-->", NOTICE.format(f"{ods}/TileOps.td")),
        (r"# 'tile' Dialect", "# The tile dialect"),
        (r"\[TOC\]\n\n## Operations", f"{guide}\n\n{upstream_ops()}\n## Operations\n\n{index}"),
        (r"^## Enums\n[\s\S]*", ""),
        (r" \(::tilewright::.*\)$", ""),
        (r"^(Traits|Interfaces|Effects): .*\n|^Syntax:\n", ""),
        (r"^#### Parameters:\n\n(.+\n)+|^```\n!tile.*\n(.+\n)+?```\n|^Syntax: .*\n", ""),
        (r"^### (\w+)(Type|Attr)\n\n_.*_$", r"### \1"),
        (r"^operation ::= ", ""),
        (r"^ {14}", "    "),
    ]:
        text = re.sub(pattern, replacement, text, flags=re.M)
    text = re.sub(r"^#### (\w+):\n\n((?:.+\n)+)\n?", lambda table: one_line(table[1], table[2]), text, flags=re.M)
    text = text.replace("## Upstream ops", f"{whole_program()}## Upstream ops")
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


# The passes


@dataclass(frozen=True)
class Program:
    path: str
    arch: str
    options: tuple[str, ...] = ()


COPY = Program("test/snapshots/copy.mlir", "sm_90")
SUM = Program("test/snapshots/sum.mlir", "sm_90")
MATMUL = Program("examples/matmul.mlir", "sm_90")
# A pass is shown on the first of these that it changes, unless PREFERRED names another.
PROGRAMS = [
    COPY,
    SUM,
    Program("test/snapshots/product.mlir", "sm_90"),
    Program("test/snapshots/product.mlir", "sm_80"),
    Program("examples/matmul.mlir", "sm_80"),
    Program("examples/attention.mlir", "sm_90"),
    Program(COPY.path, "sm_90", ("--hint", "num_cta_in_cga=2")),
    MATMUL,
    Program("examples/vector_add.mlir", "sm_90"),
    Program("examples/attention.mlir", "sm_90", ("--hint", "num_worker_warps_per_cta=8", "--hint", "occupancy=1")),
]
PREFERRED = {"sched-allocate": SUM, "sched-defer-stores": MATMUL}
PIPELINES = ["tile-to-scheduled", "scheduled-to-gpu", "gpu-to-nvvm"]
# The internal pipelines that make up the first one.
HALVES = ["tile-to-planned", "planned-to-scheduled"]
ALIAS = "Another name for "
# Every pass updates the first of these attributes and sched-ping-pong removes the second, even if nothing else changes.
PROGRESS = r"sched\.progress = #sched\.progress<after = \w+>"
LOOP_PLAN = r"sched\.loop = #sched\.loop<[^>]*>"
MOST_LINES, MOST_COLUMNS = 28, 150
PASSES_PREFACE = """\
`tile-opt --NAME` runs a pass or a pipeline. Passes must run in the order below, and one that is out of order or lacks
an earlier one gives an error. Each reads the target from the module's `tile.arch = "sm_80"`; the default is sm_90.
The examples show what a run of the pass changed. The `sched` dialect and attributes are internal, and change without
notice. [Architecture](architecture.md) follows one program through all the passes, and has a glossary.
"""


def without_bookkeeping(text: str) -> str:
    return re.sub(rf" attributes {{{PROGRESS}}}|, {PROGRESS}| {{{LOOP_PLAN}}}", "", text)


def steps(program: Program) -> dict[str, tuple[str, str]]:
    """The program's text before and after each pass, as far as the per-thread level."""
    text = run("tile-translate", program.path, "--emit", "tile", *program.options).stdout
    text = text.replace("module attributes {", f'module attributes {{tile.arch = "{program.arch}", ', 1)
    flags = [f"--{pipeline}" for pipeline in PIPELINES[:2]]
    dumps = run("tile-opt", *flags, "--mlir-print-ir-after-all", stdin=text).stderr
    _, *parts = re.split(r"^// -----// IR Dump After .*\((.*)\) //----- //\n", dumps, flags=re.M)
    # The next pass's remarks follow each dump.
    texts = [text, *(without_bookkeeping(dump.split("\n<stdin>:")[0]) for dump in parts[1::2])]
    return {name: (texts[at], texts[at + 1]) for at, name in enumerate(parts[::2])}


def difference(before: str, after: str) -> list[str]:
    """A diff in which lines that differ only in their values' names and their indentation count as equal."""
    old, new = (text.strip().splitlines() for text in (before, after))
    masked = [[re.sub(r"%[\w#-]+", "%", line).strip() for line in lines] for lines in (old, new)]
    lines = []
    for group in difflib.SequenceMatcher(None, masked[0], masked[1], autojunk=False).get_grouped_opcodes(1):
        for tag, old_start, old_end, new_start, new_end in group:
            lines += [f"- {line}" for line in old[old_start:old_end] if tag != "equal"]
            lines += [f"{' ' if tag == 'equal' else '+'} {line}" for line in new[new_start:new_end]]
        lines.append("  ...")
    return lines[:-1]


def shortened(line: str) -> str:
    """Decisions are attributes, which come late in a line, so the middle goes."""
    start = MOST_COLUMNS // 3
    return line if len(line) <= MOST_COLUMNS else f"{line[:start]} ... {line[start - MOST_COLUMNS :]}"


def example(name: str, all_steps: dict[Program, dict[str, tuple[str, str]]]) -> str:
    for program in [PREFERRED.get(name, COPY), *PROGRAMS]:
        if lines := difference(*all_steps[program].get(name, ("", ""))):
            shown = [shortened(line) for line in lines[:MOST_LINES]]
            shown += ["  ..."] * (len(lines) > MOST_LINES)
            options = f" with `{' '.join(program.options)}`" if program.options else ""
            place = f"[`{Path(program.path).name}`](../{program.path}) for {program.arch}{options}"
            return f"On {place}:\n\n```diff\n" + "\n".join(shown) + "\n```\n"
    return ""


def descriptions() -> dict[str, tuple[Path, str]]:
    """The comment at the top of each file that starts with a pass's name."""
    found = {}
    for path in sorted((ROOT / "lowering/src").rglob("*.rs")):
        if header := re.match(r"//! `([\w-]+)`: (.*\n(?://!.*\n)*)", path.read_text()):
            text = re.sub(r"^//! ?", "", header[2], flags=re.M)
            found[header[1]] = (path.relative_to(ROOT), text[0].upper() + text[1:])
    return found


def members(pipeline: str) -> list[str]:
    dump = run("tile-opt", f"--{pipeline}", "--dump-pass-pipeline").stderr
    return re.findall(r"^ +([a-z][\w-]+)(?![\w.(-])", dump, re.M)


def internal_pipelines() -> str:
    halves = {pipeline: members(pipeline) for pipeline in HALVES}
    rows = [f"| `{pipeline}` | `{names[0]}` | `{names[-1]}` |\n" for pipeline, names in halves.items()]
    preface = f"These halves of `{PIPELINES[0]}` let you [print and edit a plan](planning.md#editing-a-plan)."
    return f"## Internal pipelines\n\n{preface}\n\n| pipeline | from | to |\n|---|---|---|\n" + "".join(rows)


def old_names(aliases: dict[str, str]) -> str:
    rows = [f"| `{old}` | [`{new}`](#{new}) |\n" for old, new in aliases.items()]
    return "## Old names\n\nThese still work.\n\n| old name | runs |\n|---|---|\n" + "".join(rows)


def passes_page() -> str:
    summaries = dict(re.findall(r"^ +--([\w-]+) +- +(.*)$", run("tile-opt", "--help").stdout, re.M))
    aliases = {name: summary.removeprefix(ALIAS) for name, summary in summaries.items() if summary.startswith(ALIAS)}
    not_passes = {*PIPELINES, *HALVES, *aliases}
    ours = [name for name in summaries if name.startswith(("tile-", "sched-")) and name not in not_passes]
    described, all_steps = descriptions(), {program: steps(program) for program in PROGRAMS}
    if missing := [name for name in ours if name not in described]:
        sys.exit(f"no file in lowering/src starts with //! `{missing[0]}`: ...")
    parts = [
        NOTICE.format("lowering/src/passes.rs and the comment at the top of each pass") + "\n",
        "# Passes\n",
        PASSES_PREFACE,
    ]
    order: list[str] = []
    for pipeline in PIPELINES:
        names = members(pipeline)
        order += names
        rows = [
            f"| [`{name}`](#{name}) | {summaries[name]} |\n" if name in ours else f"| `{name}` | MLIR's own |\n"
            for name in names
        ]
        parts.append(
            f"## Pipeline `{pipeline}`\n\n{summaries[pipeline]}.\n\n| pass | does |\n|---|---|\n" + "".join(rows)
        )
    parts += [internal_pipelines(), old_names(aliases)]
    for name in (name for name in dict.fromkeys(order + ours) if name in ours):
        path, text = described[name]
        parts += [f"## `{name}`\n", text, f"Source: [`{path}`](../{path}). {example(name, all_steps)}".rstrip() + "\n"]
    return "\n".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a page is out of date, and write nothing")
    is_check = parser.parse_args().check
    stale = 0
    for name, text in [("dialect.md", dialect_page()), ("passes.md", passes_page())]:
        path = ROOT / "docs" / name
        if not is_check:
            path.write_text(text)
        elif (old := path.read_text()) != text:
            sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), text.splitlines(True), name, "generated"))
            print(f"docs/{name} is out of date: run `python docs/generate.py`")
            stale = 1
    return stale


if __name__ == "__main__":
    sys.exit(main())
