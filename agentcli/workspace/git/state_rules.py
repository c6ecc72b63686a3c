"""Which files of an unfinished merge, rebase, cherry-pick or bisection land."""

from __future__ import annotations

import os
import re

from agentcli.workspace.git.config_format import BadConfig, Setting, parse, render
from agentcli.workspace.git.rulings import Land, Refuse, Rewrite, Ruling

_ANYTHING = rb"(?s:.*)"
_ID = rb"[0-9a-f]{40,64}"
_QUOTED = rb"'[^']*+'(?>(?:\\['!]'[^']*+')*)"
# Git runs any other strategy as the program `git-merge-NAME`.
_OWN_STRATEGY = rb"(?:ort|recursive|resolve|ours)"
_STRATEGY_OPTION = (
    rb"(?:ours|theirs|patience|histogram|(?:no-)?renormalize|ignore-[a-z-]++|diff-algorithm=[a-z]++"
    rb"|no-renames|(?:find-renames|rename-threshold)(?:=[\d.]++%?)?|subtree(?:=\w[\w./-]*+)?)"
)
# Other options of `git apply` can lead it out of the work tree, as `--reject` does before 2.39.3.
_APPLY_OPTION = rb"(?:-[Cp]\d+|--whitespace=[\w-]+|--ignore-[\w-]+)"

# Each name's pattern, with that of its content. Git reads those with _ANYTHING as plain data.
_STATE = {
    r"(COMMIT|TAG|NOTES)_EDITMSG|(MERGE|SQUASH)_MSG|MERGE_MODE|EDIT_DESCRIPTION": _ANYTHING,
    r"BISECT_(LOG|ANCESTORS_OK|FIRST_PARENT)": _ANYTHING,
    r"BISECT_(START|TERMS)": rb"(?>(?:[^\s-]\S*+\n)*)",
    r"BISECT_NAMES": rb"(?>(?: ?(?:'--'(?!\\)|(?!'-)%b))*)\n?" % _QUOTED,  # paths, and no option
    r"NOTES_MERGE_PARTIAL": rb"%b\n" % _ID,
    r"NOTES_MERGE_REF": rb"ref: refs/notes(?>(?:/[\w-]++(?>(?:\.[\w-]++)*))+)\n",
    r"NOTES_MERGE_WORKTREE/[0-9a-f]{40,64}": _ANYTHING,
    r"sequencer/(head|abort-safety)": _ANYTHING,
    r"rebase-(merge|apply)/head-name": rb"(?:refs/heads/\S++|detached HEAD)\n?",
    r"rebase-(merge|apply)/author-script": rb"(?:GIT_AUTHOR_(?:NAME|EMAIL|DATE)=%b\n)*" % _QUOTED,
    r"rebase-(merge|apply)/(onto|orig-head|autostash|patch|quiet|verbose|signoff)": _ANYTHING,
    r"rebase-(merge|apply)/allow_rerere_autoupdate": rb"--(?:no-)?rerere-autoupdate\n?",
    r"rebase-merge/strategy": rb"%b\n?" % _OWN_STRATEGY,
    r"rebase-merge/strategy_opts": rb"""(?>(?: ?(['"]?)(?:--)?%b\1)*)\n?""" % _STRATEGY_OPTION,
    r"rebase-merge/update-refs": rb"(?>(?:refs/heads/\S++\n%b\n%b\n)*)" % (_ID, _ID),
    r"rebase-merge/refs-to-delete": rb"(?>(?:refs/rewritten/\S++\n)*)",
    r"rebase-merge/(amend|done|dropped|end|interactive|msgnum|squash-onto|stopped-sha)": _ANYTHING,
    r"rebase-merge/(message(-squash|-fixup)?|current-fixups|rewritten-(list|pending))": _ANYTHING,
    r"rebase-merge/((drop|keep)_redundant_commits|(no-)?reschedule-failed-exec)": _ANYTHING,
    r"rebase-merge/(cdate_is_adate|ignore_date)": _ANYTHING,
    r"rebase-apply/(\d+|next|last|info|msg|final-commit|rewritten|original-commit)": _ANYTHING,
    r"rebase-apply/(abort-safety|applying|rebasing|dirtyindex|threeway|sign|utf8|keep)": _ANYTHING,
    r"rebase-apply/(messageid|scissors|quoted-cr|rerere-autoupdate)": _ANYTHING,
    r"rebase-apply/apply-opt": rb"(?>(?: ?'%b')*)\n?" % _APPLY_OPTION,
}
_TODO = r"rebase-merge/git-rebase-todo(\.backup)?|sequencer/todo"
_RUNS_A_PROGRAM = r"rebase-(merge|apply)/gpg_sign_opt|rebase-apply/strategy(_opts)?"
_OPTIONS = "sequencer/opts"
_FOR_RERERE = "MERGE_RR"
STATE_NAMES = "|".join([*_STATE, _TODO, _RUNS_A_PROGRAM, _OPTIONS, _FOR_RERERE])

# Any sign may start a comment, by `core.commentChar`.
_HARMLESS_STEP = (
    rb"[ \t\r]*+(?:[^\w\s].*|update-ref[ \t]+refs/heads/\S+\s*|u[ \t]+refs/heads/\S+\s*"
    rb"|(?:pick|revert|reword|edit|squash|fixup|drop|break|label|reset|merge|noop|[presfdbltm])"
    rb"(?:[ \t\r].*)?)?"
)
_HARMLESS_OPTION = (
    r"options\.(no-commit|edit|signoff|record-origin|allow-ff|mainline|allow-empty(-message)?"
    r"|(keep|drop)-redundant-commits|allow-rerere-auto|default-msg-cleanup)"
)


def rule_state(name: str, old: bytes, new: bytes) -> Ruling:
    """For a name that STATE_NAMES matches, and a file that was written."""
    if re.fullmatch(_TODO, name):
        return _rule_todo(old, new)
    if name == _OPTIONS:
        return _rule_options(new)
    if name == _FOR_RERERE:  # the next commit would read and write the paths in it, through links
        return Rewrite(b"")
    if re.fullmatch(_RUNS_A_PROGRAM, name):
        return Refuse("a merge strategy or a signing option could make git run a program later")
    content = next(content for names, content in _STATE.items() if re.fullmatch(names, name))
    if not re.fullmatch(content, new):
        return Refuse("it holds something that could lead git astray later")
    return Land()


def is_in_work_tree(path: bytes) -> bool:
    """Git checks a path when it records it, and not always when it later writes there."""
    if not path.isascii():  # macOS overlooks these characters in a name
        path = re.sub(rb"\xe2\x80[\x8c-\x8f\xaa-\xae]|\xe2\x81[\xaa-\xaf]|\xef\xbb\xbf", b"", path)
    return {b"", b".", b"..", b".git"}.isdisjoint(path.lower().removesuffix(b"/").split(b"/"))


def _rule_todo(old: bytes, new: bytes) -> Ruling:
    """The steps that the user had put there stay, whatever they are."""
    own, lines = set(old.split(b"\n")), new.split(b"\n")
    kept = [line for line in lines if line in own or re.fullmatch(_HARMLESS_STEP, line)]
    if kept == lines:
        return Land()
    return Rewrite(b"\n".join(kept), "its exec lines were left out: git would run them later")


def _rule_options(new: bytes) -> Ruling:
    try:
        options = list(parse(new))
    except BadConfig as error:
        return Refuse(f"git could not read it: {error}")
    kept = [each for each in options if _is_harmless(each)]
    if kept == options:
        return Land()
    return Rewrite(render(kept), "its strategy and signing options were left out")


def _is_harmless(option: Setting) -> bool:
    values = {"options.strategy": _OWN_STRATEGY, "options.strategy-option": _STRATEGY_OPTION}
    if option.key in values:
        return bool(re.fullmatch(values[option.key], os.fsencode(option.value or "")))
    return bool(re.fullmatch(_HARMLESS_OPTION, option.key))
