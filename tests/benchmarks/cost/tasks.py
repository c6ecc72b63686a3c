"""Each task is a commit of a public repository, or a series, to be made again from its parent."""

from dataclasses import dataclass

VENV = "/usr/bin/python3 -m venv .venv && .venv/bin/pip install -q"
CLICK = f"{VENV} -e . pytest==9.0.2"
PYTEST = ".venv/bin/python -m pytest -q"
CMAKE = "rm -rf build && cmake -B build -DENABLE_CJSON_UTILS=On && make -C build all test"
CMARK_LAYOUT = (
    "! grep -rE 'as\\.(code\\.)?literal|cmark_node_mem|cmark_chunk_(to|set)_cstr' src "
    "&& ! grep -w alloc src/chunk.h && ! grep 'cmark_strbuf content' src/node.h "
    "&& grep 'cmark_strbuf content' src/parser.h && grep 'const unsigned char .data;' src/chunk.h"
)


@dataclass(frozen=True)
class Task:
    name: str
    repository: str
    """On GitHub."""
    commit: str
    prompt: str
    setup: str = "true"
    check: str = ""
    """It has to pass with the commit's own `tests` in place. A question has none."""
    tests: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()
    """Later messages of the same conversation."""
    commits: int = 1
    """How many are to be made again, up to `commit`."""


TASKS = [
    Task(
        "click-question",
        "pallets/click",
        "9f9b149ea30287b4977b800a024ee68144b8c869",
        "Where can an option's value come from, in what order of precedence, and how can a "
        "command tell which it was?",
    ),
    Task(
        "humanize-rollover",
        "python-humanize/humanize",
        "823ad6096e1e5ba82ea876ce761fc2efebd76157",
        "naturalsize(999999) gives '1000.0 kB' and should give '1.0 MB'. Fix that for every unit "
        "and style, and add tests.",
        setup=f"{VENV} -e '.[tests]'",
        check=f"{PYTEST} tests/test_filesize.py",
        tests=("tests/test_filesize.py",),
    ),
    Task(
        "click-progress",
        "pallets/click",
        "f316d5cb3aa89b57c14aee54da6ac9062ac5bec4",
        "With show_pos=True and an update_min_steps that does not divide the length, a progress "
        "bar ends on 14/20 instead of 20/20. Fix it, with a test and a changelog entry.",
        setup=CLICK,
        check=f"{PYTEST} tests/test_termui.py -k progress",
        tests=("tests/test_termui.py",),
    ),
    Task(
        "click-private",
        "pallets/click",
        "7a0a3447f6ddd2c15438c5d098e289323f9f9556",
        "In click.utils, make LazyFile, KeepOpenFile, PacifyFlushWrapper, make_default_short_help "
        "and safecall private with a leading underscore. The old names must still work there, with "
        "a DeprecationWarning. Deprecate get_binary_stream and get_text_stream too, for removal in "
        "9.0. Update all uses, the tests, the docs and the changelog.",
        setup=CLICK,
        check=f"{PYTEST} && .venv/bin/python -c 'from click.utils import LazyFile' 2>&1 | grep 9.0",
        tests=("tests/test_utils",),
    ),
    Task(
        "ufo-base",
        "unjs/ufo",
        "eb29945470c8629309764f026a36e7f477a9a1ff",
        "withBase('/admin-dashboard', '/admin') takes the path to have the base already, and "
        "withoutBase strips it. Fix both, and add tests.",
        setup="npx -y pnpm@10.28.0 install --frozen-lockfile",
        check="npx vitest run test/base.test.ts",
        tests=("test/base.test.ts",),
    ),
    Task(
        "commander-strip",
        "tj/commander.js",
        "373f660f6febb720b82635220eea72dd9b7e0cba",
        "Replace our own code for stripping colour codes with stripVTControlCharacters from "
        "node:util, and remove what is no longer needed.",
        setup="npm ci",
        check="! grep 'function stripColor' lib/help.js && node --test tests/help*.test.js",
    ),
    Task(
        "cjson-duplicate",
        "DaveGamble/cJSON",
        "9d1b229086a7b069fb5f4e3be0226a22480a6707",
        "cJSON_Duplicate overflows the stack on a circular reference. Make it return NULL beyond "
        "a configurable depth, CJSON_CIRCULAR_LIMIT, and add a test.",
        check=CMAKE,
        tests=("tests/misc_tests.c",),
    ),
    Task(
        "cjson-index",
        "DaveGamble/cJSON",
        "74e1ff4994aa4139126967f6d289b675b4b36fef",
        "cJSONUtils_GetPointer takes '/1A' for an array index and returns an element. It should "
        "return NULL. Find the cause, fix it and add a test.",
        check=f"! grep \"pointer.0. <= '9'\" cJSON_Utils.c && {CMAKE}",
    ),
    Task(
        "commander-excess",
        "tj/commander.js",
        "58c28eb13da522aeec33f53aa1767e9bd8374dc7",
        "Make excess command-arguments an error by default. Update the tests that this breaks, "
        "and the documentation.",
        setup="npm ci",
        check="npx jest",
        tests=("tests",),
    ),
    Task(
        "cjson-format",
        "DaveGamble/cJSON",
        "c4c217f2ce25815f267d26b8fd72abcfe369674c",
        "The print functions pass `format` down as a parameter. Move it into printbuffer, as a "
        "field `format` after `noalloc`, and update the tests.",
        check="rm -rf build && cmake -B build -DENABLE_CUSTOM_COMPILER_FLAGS=Off "
        "&& make -C build all test",
        tests=("tests",),
    ),
    Task(
        "marshmallow-time",
        "marshmallow-code/marshmallow",
        "c30d3eb2673d2d1b0be3318d69ef6fac7efa3fe4",
        "Give fields.Time a `format` as its first argument, as Date and DateTime have: 'iso' or "
        "'iso8601' (the default), or a strftime format, for dumping and loading. A schema sets the "
        "default with `timeformat` in its class Meta. Add tests and a changelog entry.",
        setup=f"{VENV} -e . pytest==7.4.4 pytz simplejson",
        check=PYTEST,
        tests=("tests",),
    ),
    Task(
        "tinyxml2-clone",
        "leethomason/tinyxml2",
        "7085f00e40de52981d8c630c49ec8844244948a6",
        "Add XMLNode::DeepClone(XMLDocument*), which returns a copy of a node with all that is "
        "under it, and XMLDocument::DeepCopy(XMLDocument* target), which replaces the target's "
        "content with a copy of the document. A copy has to outlive its source. Document both in "
        "the header, and add tests.",
        check="g++ -o xmltest xmltest.cpp tinyxml2.cpp && mkdir -p resources/out && ./xmltest",
        tests=("xmltest.cpp",),
    ),
    Task(
        "cmark-node",
        "commonmark/cmark",
        "f3f50b29d615d2678d8047dc277b108cc5143167",
        "I want to get cmark_chunk out of struct cmark_node, in stages. First store a code "
        "block's info and literal as zero-terminated C strings. At each stage the output must stay "
        "the same, with no new compiler warnings and no leaks.",
        follow_ups=(
            "Now the same for a link's URL and title, in cmark_reference too.",
            "Now custom nodes' on_enter and on_exit.",
            "Now literal text: let each node own a zero-terminated copy with a length, so that "
            "it never points into another node's buffer. Add an API test that a text node "
            "outlives its document.",
            "Stop using an allocated chunk in the renderer, and pack struct cmark_list better.",
            "Last, replace the node's `content` strbuf with `mem`, `data` and `len`, and keep "
            "all literal text (inlines, code and HTML blocks) in `data` and `len`, so that "
            "`as.literal`, `as.code.literal` and cmark_node_mem go. The open block's text "
            "collects in one strbuf, `content`, in cmark_parser. A paragraph or heading holds it "
            "in `data` only until its inlines are parsed. Then no cmark_chunk owns memory: drop "
            "its `alloc` and the helpers that need it, and make its `data` const.",
        ),
        commits=7,
        setup="touch man/man3/cmark.3",  # or `make` would want a `python` to write it again
        check=f"{CMARK_LAYOUT} && rm -rf build && cmake -B build -DCMAKE_BUILD_TYPE=Debug "
        "&& make -C build all test",
    ),
    Task(
        "yaml-anchors",
        "eemeli/yaml",
        "f9e7625f17c2d3c3bbfd81eb66bdb3800367aea8",
        "Make anchor resolution lazy. Drop doc.anchors: an anchor becomes the `anchor` property of "
        "a scalar or collection, and a repeated name is no longer renamed. An Alias's `source` "
        "becomes the anchor's name, and alias.resolve(doc) finds the last node before it with that "
        "anchor. An unknown alias is no longer a parse error, but toJS() and toString() throw "
        "'Unresolved alias (the anchor must be set before the alias): NAME'. toString() throws "
        "'Anchor must not contain whitespace or control characters: \"A A\"' for such a name. "
        "createAlias, the a1, a2... anchors of repeated objects, merge keys, circular references "
        "and maxAliasCount must keep working. Update the tests and the docs. The yaml-test-suite "
        "submodule is not checked out, so leave its test aside.",
        setup="npm ci",
        check="npm run test:types && npm test -- --testPathIgnorePatterns yaml-test-suite tests/_ "
        "tests/artifacts",
        tests=("tests",),
    ),
]
