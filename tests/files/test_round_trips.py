"""Random edits of random layouts say what was meant, and keep the comments."""

import json
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from casewright import Case, edit_suite, load_suite
from casewright.cases import edits
from casewright.core import canonical
from casewright.files import yaml_writer
from casewright.files.yaml_splice import comments_in
from casewright.suites.move_cases import move_cases

SCALARS = [1, 1.0, True, None, 2e-05, "", "no", "a b", "é😀", "a # b", "it's", "x: y", "- z"]
SCALARS += ["two\nlines", "ends\n", "more\n\n", "a\n# not a comment\n", " pad", "u\u2028v"]
KEYS = ["a", "b", "c", "d e", "<<", "k" * 210]


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        return {key: random_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(4))}
    return rng.choice(SCALARS)


def random_case(rng, id):
    case = {"id": id, "input": random_value(rng)}
    optional = {"tags": ["x", "y"], "disabled": False, "params": {"p": random_value(rng)}}
    case |= {key: value for key, value in optional.items() if rng.random() < 0.5}
    return dict(rng.sample(list(case.items()), len(case)))


def mutated(rng, value):
    if not isinstance(value, dict | list) or rng.random() < 0.2:
        return random_value(rng, 1)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    kept = [(k, mutated(rng, v) if rng.random() < 0.4 else v) for k, v in items]
    kept = [item for item in kept if rng.random() < 0.8]
    if rng.random() < 0.4:
        kept.insert(rng.randint(0, len(kept)), (rng.choice(KEYS), random_value(rng, 1)))
    if rng.random() < 0.2:
        rng.shuffle(kept)
    return dict(kept) if isinstance(value, dict) else [item for _, item in kept]


class Typist:
    """Writes YAML in the many ways that people do."""

    def __init__(self, rng):
        self.rng, self.comments, self.anchors = rng, 0, []

    def chance(self, share):
        return self.rng.random() < share

    def comment(self, share=0.3):
        self.comments += 1
        return f"  # note{self.comments}." if self.chance(share) else ""

    def alias(self, value):
        names = [n for n, v in enumerate(self.anchors) if canonical(v) == canonical(value)]
        return f"*a{names[0]}" if names else None

    def anchor(self, value):
        if not self.chance(0.1):
            return ""
        self.anchors.append(value)
        return f" &a{len(self.anchors) - 1}"

    def flow(self, value, pad):
        if isinstance(value, str) and value.isprintable() and self.chance(0.3):
            return "'" + value.replace("'", "''") + "'"
        if not (value and isinstance(value, dict | list)):
            return self.alias(value) or yaml_writer.flow(value)
        if isinstance(value, dict):
            parts = [f"{yaml_writer.flow(k)}: {self.flow(v, pad)}" for k, v in value.items()]
        else:
            parts = [self.flow(item, pad) for item in value]
        inside = ", ".join(parts)
        if self.chance(0.3):
            commas = [","] * (len(parts) - 1) + [self.rng.choice(["", ","])]
            lines = (f"\n{pad}  {p}{c}{self.comment()}" for p, c in zip(parts, commas, strict=True))
            inside = f"{self.comment()}{''.join(lines)}\n{pad} "
        return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"

    def block(self, value, pad):
        text, is_map = "", isinstance(value, dict)
        for number, base in enumerate(self.anchors if is_map else ()):
            if isinstance(base, dict) and base and base.keys() <= value.keys():
                text = f"{pad}<<: *a{number}{self.comment()}\n"
                value = {k: v for k, v in value.items() if repr(base.get(k, ...)) != repr(v)}
                break
        for key, item in value.items() if is_map else enumerate(value):
            text += "\n" * self.chance(0.15)
            if comment := self.comment(0.2):
                text += pad + comment.lstrip() + "\n" + "\n" * self.chance(0.2)
            text += self.entry(f"{yaml_writer.scalar(key)}:" if is_map else "-", item, pad)
        return text

    def entry(self, head, value, pad):
        deeper = pad + " " * self.rng.choice([2, 4])
        if alias := self.alias(value):
            return f"{pad}{head} {alias}{self.comment()}\n"
        if value and isinstance(value, dict | list) and self.chance(0.75):
            if head == "-" and self.chance(0.8):
                lines = self.block(value, deeper).lstrip("\n")
                return f"{pad}-{lines[len(pad) + 1 :]}"
            indentless = head != "-" and isinstance(value, list) and self.chance(0.5)
            rest = f"{self.comment()}\n{self.block(value, pad if indentless else deeper)}"
        elif value in ("two\nlines", "a\n# not a comment\n", "ends\n") and self.chance(0.8):
            lines = "".join(f"{deeper}{line}\n" for line in value.splitlines())
            rest = f" |{'' if value.endswith(chr(10)) else '-'}{self.comment()}\n{lines}"
        elif value is None and self.chance(0.5):
            rest = f"{self.comment()}\n"
        else:
            rest = f" {self.flow(value, deeper)}{self.comment()}\n"
        return f"{pad}{head}{self.anchor(value)}{rest}"


def random_file(rng, folder=Path()):
    folder.mkdir(exist_ok=True)
    cases = [random_case(rng, f"c{n}") for n in range(rng.choice([0, 1, 2, 3, 14]))]
    data = {"name": "s", "metadata": {"m": random_value(rng)}, "cases": cases, "timeout_s": 60}
    data = dict(rng.sample(list(data.items()), len(data)))
    kind = rng.choice([".yaml"] * 6 + [".json", "cases.yaml", "cases.json", "cases.jsonl"])
    path, content = folder / f"suite{kind}", data
    if kind.startswith("cases"):
        (folder / "suite.yaml").write_text(yaml_writer.dump(data | {"cases": path.name}), "utf-8")
        content = cases
    if path.suffix == ".yaml":
        text = Typist(rng).block(content, "") or "[]\n"
    elif path.suffix == ".json":
        text = json.dumps(content, indent=rng.choice([None, 2, 4, "\t"])) + "\n"
    else:
        text = "".join(json.dumps(case) + rng.choice(["\n", "\n\n"]) for case in content)
    text = text.removesuffix("\n") if rng.random() < 0.2 else text
    path.write_bytes(text.replace("\n", rng.choice(["\n", "\r\n"])).encode())
    return folder / ("suite.json" if kind == ".json" else "suite.yaml"), path


def random_change(rng, suite):
    for number in range(rng.randint(1, 3)):
        case, kind = rng.choice(suite.cases or [None]), rng.randrange(9)
        if case is None or kind == 0:
            suite = edits.add_case(suite, Case(**random_case(rng, f"new{number}")))
        elif kind == 1:
            suite = edits.remove_cases(suite, case.id)
        elif kind == 2:
            suite = edits.duplicate_case(suite, case.id)
        elif kind == 3:
            suite = edits.tag_cases(
                suite, case.id, add="z", remove=rng.sample("xy", 1 + number % 2)
            )
        elif kind == 4:
            suite = suite.replace(cases=rng.sample(suite.cases, len(suite.cases)))
        elif kind == 5:
            suite = suite.replace(metadata={"m": mutated(rng, suite.metadata["m"])})
        elif kind == 6:
            suite = edits.update_case(suite, case.id, {"disabled": True}, unset="params")
        else:
            suite = edits.update_case(suite, case.id, {"input": mutated(rng, case.input)})
    return suite


def notes_in(path):
    return sorted(comments_in(path.read_text("utf-8")))


def check_round_trip(rng):
    suite, path = random_file(rng)
    before = path.read_bytes()
    edit = edit_suite(suite, lambda suite: random_change(rng, suite))
    after = path.read_bytes()

    assert canonical(load_suite(suite).to_data()) == canonical(edit.after.to_data())
    if b"\r\n" in before:
        assert b"\n" not in after.replace(b"\r\n", b"")
    if path.suffix == ".yaml":
        notes = sorted(re.findall(r"# note\d+\.", before.decode()))
        if {case.id for case in edit.before.cases} <= {case.id for case in edit.after.cases}:
            assert notes_in(path) == notes
        assert set(notes_in(path)) <= set(notes)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_an_edit_says_what_was_meant_and_keeps_comments(rng):
    check_round_trip(rng)


@given(st.randoms(use_true_random=True))
def test_an_edit_and_its_opposite_leave_every_byte(rng):
    suite, path = random_file(rng)
    before = path.read_bytes()
    cases = load_suite(suite).cases
    if cases and not re.search(rb"&a\d|<<: \*", before):
        id = rng.choice(cases).id
        edit_suite(suite, lambda suite: edits.duplicate_case(suite, id, "twin"))
        edit_suite(suite, lambda suite: edits.remove_cases(suite, "twin"))
        # A block scalar on the last line may have needed a line break.
        assert path.read_bytes().removeprefix(before) in (b"", b"\n", b"\r\n")


@given(st.randoms(use_true_random=True))
def test_a_move_between_any_two_layouts_keeps_each_case(rng):
    target = random_file(rng, Path("far"))[0]
    source = random_file(rng)[0]
    old, others = load_suite(source), load_suite(target).cases
    ids = [case.id for case in old.cases if rng.random() < 0.6]
    move = move_cases(source, ids, target)

    moved = [old.case(id).replace(id=move.ids[id]) for id in ids]
    assert load_suite(target).cases == others + moved
    assert load_suite(source).cases == [case for case in old.cases if case.id not in ids]
