"""The command line, run in this process on threads. test_mcp_processes.py runs it as a program."""

import io
import json
import subprocess
import sys

import pytest

import longhold
from longhold.cli import main, operations
from longhold.cli.app import app

HOSTILE = "\x1b[2J\x1b]0;title\x07 [bold red]x[/] [/oops] :smile: \x9b31m \u202e back\rspace"


@pytest.fixture
def cli(run):
    assert run("init --embedder none").code == 0
    return run


def test_help_loads_nothing_heavy():
    program = """
import sys
from longhold.cli import main
assert main(["--help"]) == 0
assert not {"numpy", "ray", "pyarrow", "mcp"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0 and "remember" in result.stdout, result.stderr


def test_every_command_has_help(run):
    for command in app.registered_commands:
        result = run(f"{command.name} --help")
        assert result.code == 0 and "--store" in result.out and command.help.split()[0] in result.out


def test_a_speaker_is_set_shown_and_cleared(cli):
    cli("remember 'I like tea' --id a --speaker Dana")
    cli("remember 'More tea' --id b")
    for line in ("recall tea", "browse", "get a"):
        assert "speaker" in (out := cli(line).out) and "Dana" in out and "None" not in out
    assert cli("update a --speaker Bo --json").rows[0]["speaker"] == "Bo"
    assert cli("update a --clear speaker --json").rows[0]["speaker"] is None
    assert "speaker" not in cli("browse").out


def test_a_first_memory_needs_no_setup_and_is_found_by_meaning(run):
    id = run("remember 'Dana is allergic to peanuts'").out.strip()
    run("remember", stdin=b"\xef\xbb\xbfThe roof leaks\r\nin winter\r\n")
    [best, other] = run("--json recall", stdin=b"what must she not eat?\n").rows
    assert best["memory"]["id"] == id and other["memory"]["text"] == "The roof leaks\nin winter"
    assert "Dana is allergic to peanuts" in run("recall food -k 1").out
    assert "onnx" in {path.name for path in longhold.fetch_model(run("fetch-model").out.strip()).iterdir()}


def test_a_memory_from_birth_to_forgetting(cli):
    fields = "--tier archive --kind semantic --importance 0.9 --tag a --tag b --session s --vector [1,0]"
    [made] = cli(f"remember tea --id t -n dana {fields} -m zip=007 -m '{{\"n\": 1}}' --json").rows
    assert made["metadata"] == {"zip": "007", "n": 1} and made["tags"] == ["a", "b"]
    assert (made["tier"], made["kind"], made["importance"]) == ("archive", "semantic", 0.9)
    assert cli("get t -n dana --json").rows == [made]
    assert cli("recall --vector [1,0] -n dana -n other --json").rows[0]["memory"] == made

    [changed] = cli("update t -n dana --text - --clear session --clear tags --json", stdin=b"coffee").rows
    assert [changed[name] for name in ("text", "session", "tags", "tier")] == ["coffee", None, [], "archive"]
    assert "version 2, not 1" in cli("update t -n dana --importance 0 --if-version 1").err
    assert cli("reinforce t -n dana --json").rows[0]["reinforcements"] == 1
    assert [row["text"] for row in cli("history t -n dana --json").rows] == ["tea", "coffee", "coffee"]
    assert "reinforcements" in cli("history t -n dana").out
    assert cli("inspect t -n dana --json").rows[0]["address"] == {"partition": 0, "row": 2}
    assert cli("namespaces").out == "dana\t1\n"

    result = cli("forget t absent -n dana")
    assert (result.code, result.out) == (1, "Forgot 1 memory.\n") and "'absent'" in result.err
    assert cli("count -n dana").out == "0\n"


def test_browse_says_when_it_cuts_and_forget_all_keeps_to_its_scope(cli):
    rows = "".join(json.dumps({"text": f"note {n}", "n": n}) + "\n" for n in range(60)).encode()
    for namespace in "ab":
        assert "Stored 60 of 60 rows" in cli(f"import - -n {namespace}", stdin=rows).out
    assert "50 of 60" in cli("browse -n a").err and len(cli("browse -n a --json").rows) == 60
    assert cli("browse -n a --newest-first --limit 1 --json").rows[0]["text"] == "note 59"
    assert cli("""forget --all -n a --where '{"metadata.n": {"$lt": 10}}' --json""").rows == [
        {"forgotten": 10}
    ]
    assert cli("count -n a -n b").out == "110\n"


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("recall x --store typo", 1, "no store in typo"),
        ("--store typo status", 1, "no store in typo"),
        ("init", 1, "already a store"),
        ("get absent", 1, "no memory 'absent'"),
        ("remember x --tier gold", 1, "tier must be one of"),
        ("remember", 1, "blank"),
        ("remember x --importance high", 2, "--importance"),
        ("remember x -m topic", 2, "KEY=TEXT"),
        ("recall x --where {tier:1}", 2, "not JSON"),
        ("recal x", 2, "recal"),
        ("update x", 2, "give a field"),
        ("forget --all", 2, "--namespace"),
        ("forget --all -n default --where ''", 2, "not JSON"),
        ("forget --all -n default --where null", 2, "null"),
        ("import absent.csv", 1, "No such file"),
        ("export no/folder.jsonl", 1, "cannot write"),
        ("detach absent", 1, "no backend named"),
    ],
)
def test_a_failure_is_one_line_and_a_code(cli, tmp_path, line, code, cause):
    result = cli(line)
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert cause in result.err and not (tmp_path / "typo").exists()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_stored_text_stays_text(cli, monkeypatch, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    named = ["-n", HOSTILE]
    outputs = [cli("remember", HOSTILE, "--id", HOSTILE, "--tag", HOSTILE, "-m", f"k={HOSTILE}", *named)]
    outputs += [cli(name, HOSTILE, *named) for name in ("get", "recall", "history", "inspect")]
    outputs += [cli("browse", *named), cli("namespaces"), cli("get --json", HOSTILE, *named)]
    assert outputs[-1].rows[0]["text"] == HOSTILE
    for result in [*outputs, cli("status --store", HOSTILE)]:
        shown = result.out + result.err
        assert "[bold red]x[/] [/oops] :smile:" in shown
        assert not any(part in shown for part in ("\x1b[2J", "\x1b]", "\x07", "\x9b", "\u202e", "\r"))


def test_a_table_cuts_no_id(cli):
    cli("remember tea --id", id := "long" * 40)
    assert id in cli("browse").out


def test_an_interrupted_import_says_what_went_in(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("longhold.embedding.Embedding.fill", interrupt)
    assert cli("import -", stdin=b'{"text": "tea"}') == (
        130,
        "",
        "longhold: interrupted: nothing was written\n",
    )


def test_a_locale_without_a_memorys_letters_is_no_failure(cli, monkeypatch):
    cli("remember 明天 --id m")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out := io.BytesIO(), "ascii"))
    assert main(["get", "m"]) == main(["get", "m", "--json"]) == 0
    assert b"\\u660e" in out.getvalue() and "明天".encode() in out.getvalue()


def test_no_output_has_a_password(cli, redis):
    redis.client().config_set("requirepass", "hunter2")
    url = redis.url.replace("://", "://:hunter2@")
    results = [cli(f"attach hot {url}"), cli("status"), cli("status --json")]
    assert results[0].code == 0 and results[2].rows[0]["backends"]["hot"]["healthy"]
    wrong = url.replace("hunter2", "hunter2 x")
    results += [
        cli("attach other", wrong + "/1"),
        cli("attach a b", wrong),
        cli("restore --store new", wrong),
    ]
    results += [
        cli("init --store new --backend", url),
        cli("attach", url, "hot"),
        cli("detach", url),
        cli(url),
    ]
    assert all(result.code for result in results[3:])
    assert not any("hunter2" in result.out + result.err for result in results)


def test_looking_after_a_store(cli, tmp_path):
    cli("remember kept --id k")
    for line in ("attach spare sqlite:spare.db", "sync", "converge", "converge --off", "compact", "verify"):
        assert cli(line + " --json").rows[0]["ok"]
    assert cli("conflicts").out == "No conflicts.\n"
    assert ["spare", "healthy", "0", "all", "sqlite:spare.db"] in map(
        str.split, cli("status").out.splitlines()
    )
    assert cli("detach spare").code == cli("shutdown").code == 0
    assert cli("restore parquet:store/cold --store new --json").rows[0]["events"] == 1
    assert cli("reembed Xenova/all-MiniLM-L6-v2 --store new").code == 0
    assert cli("recall retained --store new --json").rows[0]["memory"]["id"] == "k"


def test_verify_fails_on_damage_and_repairs_it(cli, tmp_path):
    cli("remember kept")
    cli("sync")
    for file in (tmp_path / "store" / "cold").rglob("*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    result = cli("verify")
    assert result.code == 1 and "Fault: cold" in result.out
    assert cli("verify --repair").code == 0


@pytest.mark.parametrize("is_terminal", [False, True])
def test_watch_shows_changes_until_it_is_interrupted(cli, open_store, monkeypatch, is_terminal):
    store = open_store()

    class Clock:
        def sleep(self, _):
            if store.count():
                raise KeyboardInterrupt
            store.remember_many([{"text": "x"}] * 77)

    monkeypatch.setattr(operations, "time", Clock())
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    result = cli("status --watch")
    assert result.code == 0 and 0 < result.out.index(" 0 rows") < result.out.index("77 rows")


def test_an_export_makes_a_store_like_its_own(cli):
    cli("remember tea --vector [1,2]")
    assert cli("export out.parquet --json").rows == [{"rows": 1}]
    assert "exists" in cli("export out.parquet").err
    assert cli("import out.parquet --store new").code == 0
    assert cli("export --store new").out == cli("export").out != ""
    assert "already had the other 1" in cli("import - --store new", stdin=cli("export").out.encode()).out


def test_an_empty_namespace_is_wrong_usage_for_a_write(cli, store, tmp_path):
    kept = store.remember("kept", id="a", namespace="")
    (tmp_path / "notes.csv").write_text("text\nnew\n")
    for line in (
        "remember new",
        "update a --text new",
        "reinforce a",
        "forget a",
        "forget --all",
        "import notes.csv",
        "mcp",
    ):
        for blank in ("", " "):
            result = cli(line, "-n", blank)
            assert result.code == 2 and "--namespace: it must not be empty" in result.err
    assert list(store.browse(namespace=store.namespaces())) == [kept]
    assert cli("get a --json -n ''").rows[0]["text"] == "kept" and cli("count -n ''").out == "1\n"
