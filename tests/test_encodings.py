"""Files and output that are not plain UTF-8: read, found, named and edited."""

import json
import subprocess
import sys

import pytest
from support.api import bash, call, edit, read, search

from agentcli.errors import ToolError
from agentcli.text import CHUNK, plain_text
from agentcli.tools.edit.splicing import Edit, apply_edits
from agentcli.undo.lasting.line_merge import merged


def without_guess(result):
    return result.partition("\n[Encoding guessed")[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_any_encoding_and_line_ending_reads_like_a_clean_file(project, api, encoding):
    data = "Le café est très chaud\r\nvoilà déjà l'été\r\n".encode(encoding)
    project.write({"a.txt": data, "AGENTS.md": data})
    shown, found = project.calls(read("a.txt"), search("été$", glob="*.txt", context=0))
    assert without_guess(shown) == "1|Le café est très chaud\n2|voilà déjà l'été"
    assert without_guess(found) == "a.txt:2:voilà déjà l'été"
    assert ("guessed" in shown) == ("guessed" in found) == (encoding == "cp1252")
    assert ">\\nLe café est très chaud\\nvoilà" in api.last


@pytest.mark.parametrize(
    ("data", "number", "line"),
    [
        (b"# \xff\n" + 's = "café" # naïve\n'.encode(), 2, 's = "café" # naïve'),
        (("# Это строка на русском\n" * 99 + "# да").encode("cp1251"), 100, "# да"),
        (("# Это строка\n" * 99 + "x\n" * CHUNK + "Иван\n").encode("cp1251"), CHUNK + 100, "Иван"),
        (b"one\n10%\r50%\rdone", 2, "10%\r50%\rdone"),
        (b"one\n" + b"a" * 17_000_000 + b"\nthird\n", 3, "third"),
    ],
    ids=["stray byte", "last line", "later chunk", "progress", "huge line"],
)
def test_a_line_reads_the_same_wherever_in_a_file_it_lies(project, data, number, line):
    project.write({"f": data})
    shown, found = project.calls(
        call("read_file", path="f", offset=number), search(f"^{line}$", context=0)
    )
    assert without_guess(shown) == f"{number}|{line}"
    assert without_guess(found) == f"f:{number}:{line}"


RUSSIAN = "Это обычный русский текст, который написан для проверки кодировки."

POLISH = "Świat jest piękny, a życie krótkie, więc śpiewajmy głośno i często."

CODE = "".join(f"int value_{n} = {n}; // the value\n" for n in range(100))


def test_older_encodings_are_read_found_printed_and_named(project):
    texts = {"cp866": RUSSIAN, "mac-cyrillic": RUSSIAN, "iso8859-2": POLISH}
    texts["gb18030"] = CODE + "// 初始化配置文件"
    project.write({name: text.encode(name) for name, text in texts.items()})
    calls = [(read(n), search(t[-7:], path=n), bash(f"cat {n}")) for n, t in texts.items()]
    results = iter(project.calls(*sum(calls, ())))
    for name, text in texts.items():
        shown, found, printed = next(results), next(results), next(results)
        assert all(text.split("\n")[-1] in each for each in (shown, found, printed))
        assert f"guessed: {name}" in shown


def test_an_encoding_can_be_named(project):
    project.write({"a": "Très bien".encode("latin-1")})
    named, unknown, not_text = project.calls(
        *(read("a", encoding=name) for name in ("latin-1", "klingon", "hex"))
    )
    assert named == "1|Très bien" and unknown.failed and not_text.failed


def test_a_stray_byte_does_not_change_the_encoding_of_an_edit(project):
    project.write({"f": "é ï\n".encode() + b"\xff\nx = 1\n"})
    project.calls(edit("f", "1", "é"), mode="write")
    assert project.read("f") == "é ï\n".encode() + b"\xff\nx = " + "é\n".encode()


def test_a_weak_guess_writes_no_new_character_until_the_encoding_is_named(project):
    project.write({"f": "Très bien\nname\n".encode("latin-1")})
    refused, plain, named, remembered = project.calls(
        edit("f", "name", "Søren"),
        edit("f", "bien", "mal"),
        call("edit_file", path="f", old="name", new="Søren", encoding="latin-1"),
        edit("f", "mal", "mañana"),
        mode="write",
    )
    assert refused.failed and "`encoding`" in refused and "guessed" in plain
    assert not named.failed and not remembered.failed
    assert project.read("f") == "Très mañana\nSøren\n".encode("latin-1")


def test_a_strong_guess_is_written_by():
    text = "Это обычный русский текст, который написан для проверки кодировки.\n"
    after = apply_edits(text.encode("cp866"), [Edit("текст", "шифр")])
    assert after == text.replace("текст", "шифр").encode("cp866")


def test_a_character_with_two_spellings_keeps_the_one_that_it_has():
    before = "# これは日本語のコメントです ".encode("cp932") + b"\xfb\xfc n = 1 \xfb\xfc\n"
    assert apply_edits(before, [Edit("髙 n = 1 髙", "髙 n = 2 髙")]) == before.replace(b"1", b"2")


@pytest.mark.parametrize(
    "text",
    ["café", "Müller", "Le café est très chaud", CODE + "// résumé"],
    ids=lambda text: text[-9:],
)
def test_a_few_western_accents_are_read_as_such(text):
    assert plain_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("text", ["Très bien", "naïve", "mañana", "© 2020 Acme", "25 °C"])
def test_a_word_that_fits_many_code_pages_is_named_a_guess_and_not_written_by(project, text):
    project.write({"f": f"{text}\nname\n".encode("cp1252")})
    shown, refused = project.calls(read("f"), edit("f", "name", "Søren"), mode="write")
    assert "Encoding guessed" in shown and "`encoding`" in refused
    assert project.read("f") == f"{text}\nname\n".encode("cp1252")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("#!/bin/python\n# coding: cp1257\nx = 'č'", "cp1257"),
        ('<html>\n<head>\n<meta charset="windows-1250">\n<p>č', "cp1250"),
        ("# coding: latin-1\nx = 'é'", "utf-8"),
        ('puts("これは日本語のコメントです\\n~");', "cp932"),
        ("1\nяю, это обычный русский текст для проверки", "cp1251"),
    ],
    ids=["Python", "HTML", "UTF-8 declared as another", "backslash", "like a mark"],
)
def test_declarations_and_look_alikes(text, encoding):
    assert plain_text(text.encode(encoding)) == text


def test_output_that_was_cut_inside_a_character_is_still_utf8(project):
    project.write({"a": "привет мир\ncafé au lait\n"})
    assert "пр\ufffd\ncafé" in project.calls(bash("cut -b 1-5 a"))[0]


@pytest.mark.parametrize(
    ("text", "encoding", "new"),
    [
        ("Bağlamsal Alternatifler", "cp1254", "Ý"),
        ("price: 5 €", "cp1252", "ב"),
        ("文件", "gbk", "名"),
        ("选择一个", "gbk", "名"),
    ],
)
def test_a_wrong_guess_writes_no_new_character(text, encoding, new):
    data = f"{text} x".encode(encoding)
    with pytest.raises(ToolError, match="too weak"):
        apply_edits(data, [Edit(" x", new)])
    assert apply_edits(data, [Edit(" x", " y")]) == f"{text} y".encode(encoding)


def test_utf8_with_a_rare_stray_byte_takes_new_characters():
    data = "déjà été\n".encode() + b"\xff x"
    assert apply_edits(data, [Edit("x", "ñ")]) == data[:-1] + "ñ".encode()


def test_unicode_needs_no_detector():
    program = (
        "import sys; from agentcli.text import plain_text\n"
        "for name in ('utf-8', 'utf-8-sig', 'utf-16'): plain_text('é'.encode(name))\n"
        "plain_text(b'e'); assert 'chardet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


SAVED_AS = {
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("end", ["", '\n{"type": "res'], ids=["no newline", "half a result"])
def test_a_batch_goes_on_from_results_that_were_saved_again(project, api, form, end):
    results = project.run("batch", "{}", "-j", "1", stdin="a\né\n").stdout
    project.write({"out": SAVED_AS[form](results.rstrip() + end)})
    project.run("batch", "{}", "-o", "out", stdin="a\né\nc\n")
    lines = plain_text(project.read("out")).splitlines()
    assert [json.loads(line)["item"] for line in lines] == ["a", "é", "c"]
    assert len(api.requests) == 3


@pytest.mark.parametrize("form", ["BOM and CRLF", "UTF-16", "big-endian"])
def test_a_secret_is_masked_however_its_file_was_saved(project, api, form):
    text = "API_TOKEN=Zq8canaryXw7Lp2Vt9\nPORT=3000\nPASSWORD=mötcanary8Xw7Lp2\n"
    project.write({".env": SAVED_AS[form](text)})
    commands = ("cat .env", "echo; cat .env", "tail -n 3 .env")
    results = project.calls(*map(bash, commands), options=["--use-secret", ".env"])
    assert all("PASSWORD=[secret]" in each for each in results)
    assert "canary" not in api.sent.replace("\\u0000", "")


def test_a_merge_never_mixes_two_encodings():
    base = "café\n2\n3\n4\n"
    converted = base.encode()
    for line, result in (("four", b"caf\xc3\xa9\n2\n3\nfour\n"), ("été", None)):
        drafted = base.replace("4", line).encode("cp1252")
        assert merged(base.encode("cp1252"), converted, drafted) == result


def test_names_with_accents_work_in_an_ascii_locale(project, api):
    project.forks = False
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.write({"AGENTS.md": "See @é.md", "é.md": "imported", "ü": "found"})
    shown, printed = project.calls(read("ü"), bash("cat ü"))
    assert shown == "1|found" and "found" in printed and "imported" in api.last
