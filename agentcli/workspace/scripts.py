"""Which files a command line names as its programs and scripts. An argument of theirs is neither.

The line is read, not run. So this finds the usual forms, and nothing that a script loads in turn.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_SHELL = re.compile(r"(ba|z|da|fi|k)?sh")
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_OTHER_INTERPRETER = re.compile(
    r"node(js)?|deno|bun|tsx|ts-node|ruby|perl|php|lua(jit)?|Rscript|julia|pwsh|java|dotnet|g?awk"
)
_BEFORE_A_PROGRAM = re.compile(
    r"[{!]|\w+=(?s:.*)|if|then|elif|else|while|until|do|[\d.]+[smh]?"  # the last: `timeout 60`
    r"|(.*/)?(env|exec|command|time|timeout|nice|nohup|setsid|sudo|xargs|npx|bunx|uvx)"
)
_TAKES_A_VALUE = re.compile(
    r"--(with(-\w+)?|from|python|package|project|group|extra|env-file"
    r"|config(-file)?|manifest-path|import-map)"
)
_NAMES_THE_FOLDER = ("--directory", "--cwd")
_LOADS_A_FILE_FIRST = ("-r", "--require", "--import", "--loader", "--preload")
_INLINE_CODE = re.compile(r"-c|-p|--eval|--print|-[\dalnpw]*e")  # the last: `perl -pe`
_QUOTE_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<!\S)#[^\n]*""", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\((?!\()((?:[^()]|\([^()]*\))*)\)|`([^`]*)`")
TOP_OF_THE_REPOSITORY = re.compile(r"(\$\(|`)git rev-parse --show-toplevel[)`]")
_WORKING_FOLDER = re.compile(r"\$\(pwd\)|`pwd`|\$PWD\b|\$\{PWD\}")


class Named(NamedTuple):
    kind: Literal["file", "python script", "python module", "program on PATH"]
    folder: str
    """Where the command stands when it names this."""
    name: str

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)


def in_shell_text(text: str, folder: str) -> Iterator[Named]:
    outer_folders = []
    text = _with_places_filled_in(text, folder)
    literal = "\0".join(each for each in _QUOTE_OR_COMMENT.findall(text) if each.startswith("'"))
    for words in _simple_commands(text):
        for command in _substituted_in(words, literal):
            yield from in_shell_text(command, folder)
        words = [os.path.expanduser(os.path.expandvars(word)) for word in words]
        if words == ["("]:
            outer_folders.append(folder)
        elif words == [")"]:
            folder = outer_folders.pop() if outer_folders else folder
        elif "cd" in words[:-1] or "pushd" in words[:-1]:  # perhaps after `then`
            folder = os.path.join(folder, words[-1])
        else:
            yield from in_words(words, folder)


def _substituted_in(words: Sequence[str], literal: str) -> Iterator[str]:
    """A `$(...)` in double quotes stays within its word. One in `literal` text is never run."""
    for word in words:
        for found in _SUBSTITUTION.finditer(word):
            if found[0] not in literal:
                yield found[1] or found[2] or ""


def _with_places_filled_in(text: str, folder: str) -> str:
    """By relative paths, which need no quoting."""
    text, top = _WORKING_FOLDER.sub(".", text), os.path.abspath(folder)
    while top != "/" and not os.path.lexists(os.path.join(top, ".git")):
        top = os.path.dirname(top)
    return TOP_OF_THE_REPOSITORY.sub(os.path.relpath(top, folder), text)


def _simple_commands(text: str) -> Iterator[list[str]]:
    """Less their redirected output. A bracket comes as a command of its own."""
    text = _QUOTE_OR_COMMENT.sub(r"\1", text).replace("\\\n", "")
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if re.fullmatch(r"[();|&`\n]+", word):
                yield words
                yield from ([each] for each in word if each in "()")
                words = []
            elif re.fullmatch(r"&?>+[&|]?", word):
                lexer.get_token()
                words = words[:-1] if words[-1:] in (["1"], ["2"]) else words
            else:
                words.append(word)
    except ValueError:
        return  # the shell will say what is wrong with it
    yield words


def in_words(words: Sequence[str], folder: str) -> Iterator[Named]:
    """For one program and its arguments. It may start another, as in `uv run python x.py`."""
    expects_a_program = True
    for at, word in enumerate(words):
        before, program = words[at - 1] if at else "", os.path.basename(word)
        if before in _NAMES_THE_FOLDER:
            folder = os.path.join(folder, word)
        elif word.startswith("-") or _TAKES_A_VALUE.fullmatch(before):
            continue
        elif word in ("run", "exec") or (expects_a_program and _BEFORE_A_PROGRAM.fullmatch(word)):
            expects_a_program = True
        else:
            if expects_a_program:
                yield from _program(word, folder, is_first=at == 0)
            is_sourced = expects_a_program and word in (".", "source")
            if is_sourced or _SHELL.fullmatch(program):
                yield from _for_a_shell(words[at + 1 :], folder)
            elif _PYTHON.fullmatch(program):
                yield from _for_python(words[at + 1 :], folder)
            elif _OTHER_INTERPRETER.fullmatch(program):
                yield from _for_an_interpreter(program, words[at + 1 :], folder)
            elif program in ("sed", "gsed"):
                yield from _for_sed(words[at + 1 :], folder)
            expects_a_program = False


def _program(word: str, folder: str, *, is_first: bool) -> Iterator[Named]:
    if "/" not in word:
        yield Named("program on PATH", folder, word)
    # In `uv run x.py` it is a file, and in `npm run build` it is none.
    if "/" in word or (not is_first and _looks_like_a_file(word, folder)):
        yield Named("python script" if word.endswith(".py") else "file", folder, word)


def _for_a_shell(arguments: Sequence[str], folder: str) -> Iterator[Named]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith(("-", "+", "<")) or re.fullmatch(r"[-+][a-z]*[oO]", before):
            continue
        if re.fullmatch(r"-[a-z]*c[a-z]*", before):
            yield from in_shell_text(word, folder)
        else:
            yield Named("file", folder, word)
        return


def _for_python(arguments: Sequence[str], folder: str) -> Iterator[Named]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        if attached := re.fullmatch(r"-[BEIOPSsu]*m(.+)", word):
            before, word = "-m", attached[1]
        if word.startswith(("-", "<")) or before in ("-W", "-X"):
            continue
        if re.fullmatch(r"-[a-zA-Z]*m", before):
            yield Named("python module", folder, word)
        elif not re.fullmatch(r"-[a-zA-Z]*c", before):
            is_a_package = os.path.isdir(os.path.join(folder, word))
            yield Named("python script", folder, f"{word}/__main__.py" if is_a_package else word)
        return


def _for_sed(arguments: Sequence[str], folder: str) -> Iterator[Named]:
    """Its script can run programs, with `e`."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("--file=") or re.fullmatch(r"-[Enrsuz]*f|--file", before):
            yield Named("file", folder, word.removeprefix("--file="))


def _for_an_interpreter(program: str, arguments: Sequence[str], folder: str) -> Iterator[Named]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        option, _, value = word.partition("=")
        is_a_value = before == "-I" or _TAKES_A_VALUE.fullmatch(before)
        if option in _LOADS_A_FILE_FIRST and value:
            yield Named("file", folder, value)
        elif _INLINE_CODE.fullmatch(before):
            return
        elif word.startswith(("-", "<")) or is_a_value or word == "run":
            continue
        elif names := _files_meant_by(word, program, folder):
            yield from (Named("file", folder, each) for each in names)
            if before not in _LOADS_A_FILE_FIRST:
                return
        elif not before.startswith("-"):
            return  # as in `deno fmt a.ts`


def _files_meant_by(word: str, program: str, folder: str) -> list[str]:
    if program.startswith("node") and os.path.isfile(os.path.join(folder, f"{word}.js")):
        return [word, f"{word}.js"]
    return [word] if _looks_like_a_file(word, folder) else []


def _looks_like_a_file(word: str, folder: str) -> bool:
    has_a_files_name = not re.search(r"\s", word) and re.search(r"/.|\.[A-Za-z]\w*\Z", word)
    return bool(has_a_files_name) or os.path.isfile(os.path.join(folder, word))
