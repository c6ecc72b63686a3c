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
    Task(
        "cjson-reports",
        "DaveGamble/cJSON",
        "e4980b65b9caa3b887263a27c6a743fa029fd429",
        "I have a pile of bug reports to get through. After each fix, build with CMake, with the "
        "utils on, and run the tests. First: parse_string reads past the end of its buffer when a "
        "string has no closing quote.",
        follow_ups=(
            "After cJSON_ReplaceItemInObject, the new item has no name, so it can't be looked up. "
            "It should get a copy of the name, in the case sensitive variant too. Add a test.",
            "cJSONUtils_GetPointer goes wrong once it has passed through an array: '/0/1' on "
            "[[1,2]] gives the inner array instead of 2.",
            'With cJSONUtils_ApplyPatchesCaseSensitive, adding \'/a\' to {"A":1} loses "A". Both '
            "keys should be there afterwards.",
            "cJSON_Compare says that [1,2,3] equals [1,2], and that an object equals one that has "
            "the same members and more. Fix both, with tests.",
            "cJSON_PrintBuffered seems to leak when printing fails. Can you check, and fix it? "
            "Also, people overlook cJSON_ParseWithOpts in the header, so put it after cJSON_Parse.",
            "Someone got a crash by passing NULL. Go through the public functions in cJSON.c and "
            "make each fail safely on any NULL argument, by returning NULL, false or 0, or doing "
            "nothing. cJSON_SetNumberHelper can stay, as its macro checks. Add a test that calls "
            "them all that way.",
            "Now the same for cJSON_Utils, with the test in a new misc_utils_tests.c. Generating "
            "patches from or to NULL should give NULL. The merge patch functions give NULL a "
            "meaning, so leave them as they are.",
            "This one may be a security problem: when realloc fails while printing, ensure() "
            "returns an invalid pointer. It should free the buffer and return NULL. Test it with a "
            "realloc that fails.",
            "A packager says that `make test` fails with the plain Makefile. Please fix that.",
            "Let's release all this as 1.5.8. Update the version everywhere, write the changelog "
            "entry, and make sure that both builds still pass.",
            "One more came in: after a failed cJSON_ParseWithOpts with return_parse_end, "
            "cJSON_GetErrorPtr() is NULL. Both should point at the error. Update the header's "
            "comment, and test it with an empty string and with incomplete JSON.",
        ),
        commits=26,
        check=f"grep 'VERSION_PATCH 8' cJSON.h && make test && {CMAKE}",
        tests=("tests",),
    ),
    Task(
        "commander-features",
        "tj/commander.js",
        "6e00f444c4de8d8179cc68e6c28c85dfe8f9824e",
        "I'm working through the list for our next releases. Anything public needs typings and "
        "tests, and `npm test` has to pass after each change. First: a subcommand made with "
        ".command() inherits settings from its parent, but one for .addCommand() has no way to. "
        "Add a chainable cmd.copyInheritedSettings(sourceCommand), and have .command() use it.",
        follow_ups=(
            "Editors show the examples in our doc comments badly. Mark them with @example in "
            "lib/command.js, as JSDoc wants, and do the TSDoc equivalent in the typings.",
            "outputHelp walks up the parent commands by hand, and I think we have a helper for "
            "that. Tidy it up, keeping the order of the events.",
            "Add chainable .argRequired() and .argOptional() to Argument, for people who would "
            "rather not put brackets in the name.",
            "Add a chainable Option.env(name), to take an option's value from an environment "
            "variable when its command is parsed. It beats a default, but not the command line or "
            "a value from setOptionValue, and then it isn't even parsed. Otherwise it acts like a "
            "value on the command line, for custom parsers, variadic and mandatory options too. "
            "For a boolean or --no- flag, all that counts is that the variable is defined. Emit "
            "'optionEnv:NAME' instead of 'option:NAME', with no argument for a flag.",
            "Show the variable in the help, as in 'description (env: PORT)', for negated options "
            "too. Then cover .env() in the Readme, and add a runnable examples/options-env.js.",
            "Add a chainable .showSuggestionAfterError(display = true), off by default and "
            "inherited. An unknown command's error then gets a second line, '(Did you mean "
            "build?)' or '(Did you mean one of bat, cat?)', sorted and without repeats. Consider "
            "the commands and aliases that the help shows, but no one-letter names. Offer only "
            "the closest, at most 3 edits away, where swapping two neighbours is one edit. "
            "(length - edits) / length must be over 0.4, for the longer word's length.",
            "Now suggest for unknown long options too, not counting the leading -- in the length. "
            "Consider the command's visible options, and those of its parents up to one that has "
            "positional options enabled. Add the feature to the Readme.",
            "While trying that I ran `prog --nonsense sub` and just got the help. It should be "
            "the usual unknown option error.",
            "The typings have an Option.argumentRejected, which I don't think exists any more. "
            "Remove it if so. Then prepare 8.2.0: the version, and a changelog entry for our work.",
            "Now that we have suggestions, deprecate .on('command:*') and .command('*'). They keep "
            "working, but the Readme shouldn't recommend them, and docs/deprecated.md should say "
            "what to use instead.",
            "Last, people who read config files want to know where a value came from. Add "
            ".getOptionValueSource(key), which gives 'default', 'config', 'env' or 'cli', and a "
            "chainable .setOptionValueWithSource(key, value, source). The environment should beat "
            "a value whose source is 'config'. Mention both in the Readme.",
        ),
        commits=20,
        setup="npm ci",
        check="npm test",
        tests=("tests",),
    ),
]
