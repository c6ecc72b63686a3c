"""The model gets the function that it looks for, without the rest of its file."""

import re

import pytest
from support.api import call

PADDING = "".join(f"filler_{n} = {n}\n" for n in range(12))
# Each has the word NEEDLE inside the function named `wanted`, which is all that should be shown.
SOURCES = {
    "a.py": (
        "class Box:\n    def before(self):\n        pass\n\n",
        "    @property\n    def wanted(\n        self,\n    ) -> int:\n        def inner():\n"
        "            return NEEDLE\n\n        a = 1\n        b = 2\n        return inner()\n",
        "\n    def after(self):\n        pass\n",
    ),
    "a.c": (
        "int before(void)\n{\n    return 0;\n}\n\n",
        "/* Says why. */\nstatic struct node *wanted(int a,\n        int b)\n{\n"
        "    struct node *n = 0;\n    for_each(n, list) {\n        NEEDLE;\n    }\n#ifdef X\n"
        "    a = 1;\n#endif\nfail:\n    return n;\n}\n",
        "\nint after(void) { return 1; }\n",
    ),
    "a.ts": (
        "export class Box {\n  size = 1;\n\n",
        "  /**\n   * Says why.\n   */\n  async wanted(a: number): Promise<void> {\n"
        "    items.forEach((each) => {\n      if (each) {\n        NEEDLE;\n      }\n    });\n"
        "  }\n",
        "\n  after() {\n    return 1;\n  }\n}\n",
    ),
    "b.js": (
        "",
        "export const wanted = async (a) => {\n  a;\n  b;\n  c;\n  NEEDLE;\n};\n",
        "",
    ),
    "a.go": (
        "package a\n\n",
        "func (b *Box) wanted(a int) (int, error) {\n\tx := 1\n\tif a > 0 {\n\t\tNEEDLE()\n\t}\n"
        "\treturn x, nil\n}\n",
        "",
    ),
    "a.rs": (
        "impl Box {\n",
        "    #[inline]\n    pub(crate) fn wanted(&self) -> Option<u8> {\n        let a = 1;\n"
        "        let b = 2;\n        NEEDLE\n    }\n",
        "}\n",
    ),
    "a.rb": ("", "def wanted(a)\n  a\n  b\n  c\n  NEEDLE\nend\n", ""),
}


def search(pattern, **more):
    return call("search", pattern=pattern, **more)


def texts(result):
    return "".join(re.sub(r"^(\S+:)?\d+[-:]", "", line) + "\n" for line in result.split("\n"))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_hit_brings_its_function(project, ending):
    for name, parts in SOURCES.items():
        project.write({name: "".join([PADDING, *parts, PADDING]).replace("\n", ending).encode()})
    by_name = project.calls(*(search("wanted", path=name) for name in SOURCES))
    inside = project.calls(*(search("NEEDLE", path=n, function_context=True) for n in SOURCES))
    functions = [parts[1] for parts in SOURCES.values()]
    assert list(map(texts, by_name)) == list(map(texts, inside)) == functions


def test_other_hits_get_a_few_lines_and_a_given_context_is_kept_to(project):
    long = "def wanted():\n" + "    pass\n" * 300 + "    NEEDLE\n" + "    pass\n" * 10
    project.write({"a.py": "".join(SOURCES["a.py"]), "long.py": long})
    plain, bare, head, inside = project.calls(
        search("NEEDLE", path="a.py"),
        search("wanted", path="a.py", context=0),
        search("wanted", path="long.py"),
        search("NEEDLE", path="long.py", function_context=True),
    )
    assert [each.count("\n") + 1 for each in (plain, bare, head, inside)] == [5, 1, 3, 5]


def test_functions_give_way_to_hits_when_there_is_no_room(project):
    body = "    some_value = some_other_value\n" * 50
    project.write({"a.py": "".join(f"def f{n}():\n    NEEDLE\n{body}" for n in range(40))})
    (result,) = project.calls(search("NEEDLE", function_context=True))
    assert result.count("NEEDLE") == 40 and "no room for whole functions" in result


def test_a_secret_in_a_function_is_masked(project):
    token = "ghp_" + "aB3dE6gH9j" * 3 + "kL2mN5"
    project.write({"a.py": f"def wanted():\n    a\n    b\n    c\n    key = '{token}'\n"})
    assert project.calls(search("wanted"))[0].endswith("key = '[secret]'")


def test_a_source_file_that_does_not_fit_is_first_shown_as_an_outline(project):
    source = "".join(f"def f{n}():\n" + "    x = 1 + 2 + 3\n" * 99 for n in range(100))
    project.write({"big.py": source, "big.txt": source})
    glance, from_the_top, no_source = project.calls(
        call("read_file", path="big.py"),
        call("read_file", path="big.py", offset=1),
        call("read_file", path="big.txt"),
    )
    assert len(glance) < 4000 and "offset=61" in glance
    assert all(f"{n * 100 + 1}|def f{n}():" in glance for n in range(100))
    assert len(from_the_top) > 40_000 and len(no_source) > 40_000


def test_the_first_tree_gives_the_size_of_a_large_file(project, api):
    project.write({"big.py": "x = 1\n" * 5000, "small.py": "x = 1\n"})
    api.play("Done.")
    project.ask()
    assert r"big.py (30 KB)\nsmall.py\n" in api.last
