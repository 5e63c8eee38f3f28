"""The command line's short ids, tags and counts."""

ONE, TWO, FACT = "abcd1" + "0" * 27, "abcd2" + "0" * 27, "fac7" + "0" * 28


def test_a_generated_id_may_be_shortened_and_no_other(run, store):
    store.remember_many({"id": id, "text": id} for id in (ONE, TWO, "note-10", "abcd20"))
    for line in ("get", "history", "reinforce", "update --text new"):
        assert run(f"{line} abcd1 --json").rows[0]["id"] == ONE
    assert ONE in run("inspect abcd1").out and run("get abcd20 --json").rows[0]["id"] == "abcd20"
    result = run("forget abcd1 abcd")
    assert result.code == 1 and ONE in result.err and TWO in result.err
    result = run("forget note-1")
    assert result.code == 1 and "Did you mean 'note-10'?" in result.err and store.count() == 4

    line = f"remember x --id {FACT} --supersedes abcd200 --supersedes note-10 --source abcd1 --json"
    assert run(line).rows[0]["sources"] == [ONE] and run("forget fac").code == 1
    for id in ("abcd200", "note-10"):
        assert (result := run(f"get {id}")).code == 1 and f"was superseded by '{FACT}'" in result.err
    assert run("forget abcd1 fac7").out == "Forgot 2 memories.\n"
    assert "since been forgotten" in run("get note-10").err


def test_search_tags_and_the_counts_of_namespaces(run, store):
    store.remember_many({"id": tags, "text": "tea", "tags": list(tags)} for tags in ("a", "ab", "b"))
    store.remember("old", id="old", expires_at="2020-01-01", namespace="x\ty")
    assert [row["memory"]["id"] for row in run("search tea --tag a --tag b --json").rows] == ["ab"]
    assert [row["id"] for row in run("browse --tag b --json").rows] == ["ab", "b"]
    assert run("count --tag b --where", '{"id": "b"}').out == "1\n"
    assert run("namespaces").out == "default\t3\nx\\ty\t0\tand 1 hidden\n"
    assert run("namespaces --json").rows[1] == {"namespace": "x\ty", "count": 0, "hidden": 1}
    assert "has expired" in run("get old -n 'x\ty'").err
    assert run("forget b --tag a").code == 2
    assert run("forget --all -n default --tag a").out == "Forgot 2 memories.\n"
