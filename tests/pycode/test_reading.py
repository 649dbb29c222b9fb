from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envgen.pycode.imports import imported_at_once
from envgen.pycode.reading import read_cells, read_code


def needed(text):
    return {use.name for use in read_code(dedent(text)).uses if not use.optional and not use.sign}


def imports(text):
    return [(found.module, found.optional) for found in read_code(dedent(text)).imports]


def test_imports_have_their_lines_and_are_not_found_in_text():
    code = read_code(
        '"""\nimport a\n"""\nimport b.c, d\ndef f():\n    from ..e import g, h  # import i'
    )
    assert [(i.module, i.line, i.names, i.level, i.at_once) for i in code.imports] == [
        ("b.c", 4, (), 0, True),
        ("d", 4, (), 0, True),
        ("e", 6, ("g", "h"), 2, False),
    ]
    assert code.defines == {"b", "d", "f"}


@pytest.mark.parametrize(
    "text",
    [
        "try:\n import x\nexcept ImportError:\n x = None",
        "try:\n import x\nexcept (OSError, ModuleNotFoundError):\n pass",
        "try:\n import x\nexcept:\n print('no x')",
        "with contextlib.suppress(ImportError):\n import x",
        "if typing.TYPE_CHECKING:\n import x",
        "if sys.version_info < (3,):\n import x",
        "if sys.platform == 'win32':\n import x",
        "if os.name == 'nt':\n pass\nelse:\n import x",
        "if 'google.colab' in sys.modules:\n import x",
        "if HAS_X:\n def f():\n  import x",
        "if False:\n import x",
        "PLOT = False\ndef f():\n if PLOT:\n  import x",
        "def f():\n return\n import x",
    ],
)
def test_an_import_that_the_code_can_do_without_is_optional(text):
    assert imports(text) == [("x", True)]


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n import x",
        "if args.plot:\n import x",
        "if args.model_version == 2:\n import x",
        "if __name__ == '__main__':\n import x",
        "try:\n import x\nexcept KeyError:\n pass",
        "try:\n import x\nexcept ImportError:\n raise SystemExit('install x')",
        "try:\n import x\nexcept ImportError:\n print('install x')\n sys.exit(1)",
        "PLOT = False\nif args:\n PLOT = True\nif PLOT:\n import x",
        "PLOT = False\ndef f():\n global PLOT\n PLOT = True\ndef g():\n if PLOT:\n  import x",
        "importlib.import_module('x')",
    ],
)
def test_any_other_import_is_needed(text):
    assert imports(text) == [("x", False)]


def test_a_package_that_both_branches_import_is_needed_but_neither_name_is():
    text = """
        try:
            from sklearn.model_selection import KFold
        except ImportError:
            from sklearn.cross_validation import KFold
    """
    assert imports(text) == [
        ("sklearn.model_selection", False),
        ("sklearn.cross_validation", False),
    ]
    assert needed(text) == set()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("import tensorflow as tf\ntf.contrib.slim.conv2d(1)", "tensorflow.contrib.slim.conv2d"),
        ("import tensorflow.compat.v1 as tf\ntf.Session()", "tensorflow.compat.v1.Session"),
        ("from keras import backend as K\nK.set_session(1)", "keras.backend.set_session"),
        ("import tensorflow as tf\nL = tf.keras.layers\nL.Dense", "tensorflow.keras.layers.Dense"),
        ("import tensorflow as tf\ntf = tf.compat.v1\ntf.app", "tensorflow.compat.v1.app"),
        ("def f():\n return np.int\nimport numpy as np", "numpy.int"),
        ("import scipy.misc\n[scipy.misc.imread(p).shape for p in ps]", "scipy.misc.imread"),
        ("import numpy as np\nclass A:\n np = 1\n def f(self): np.int", "numpy.int"),
        ("import numpy as np\nf'{np.NaN}'", "numpy.NaN"),
    ],
)
def test_aliases_are_resolved(text, name):
    assert name in needed(text)


@pytest.mark.parametrize(
    "text",
    [
        "def f(tf):\n tf.Session()",
        "def f():\n tf = other()\n tf.Session()",
        "[tf.Session for tf in things]",
        "# tf.Session()\n'tf.Session()'",
        "if tf.__version__ < '2':\n tf.Session()",
        "tf.Session if hasattr(tf, 'Session') else None",
        "hasattr(tf, 'Session') and tf.Session()",
        "try:\n tf.Session()\nexcept AttributeError:\n pass",
        "def f():\n if is_tf2():\n  return\n tf.Session()",
        "tf.Session = tf.compat.v1.Session\ntf.Session()",
    ],
)
def test_a_name_that_is_shadowed_guarded_or_supplied_is_not_needed(text):
    assert "tensorflow.Session" not in needed(f"import tensorflow as tf\n{text}")


def test_a_name_is_given_once_where_it_is_surest_to_run():
    text = "import numpy as np\nif 0: np.int\ndef f(): np.int\nnp.int\nnp.int"
    assert [(use.line, use.at_once) for use in read_code(text).uses[1:]] == [(4, True)]


def test_star_imports_and_fallbacks_give_candidates():
    text = "from keras.layers import *\nfrom .own import *\ndef mine(): pass\nprint(Merge, mine)"
    assert [use.candidates for use in read_code(text).uses[1:]] == [
        (".own.Merge", "keras.layers.Merge")
    ]
    text = "try:\n import tensorflow.compat.v1 as tf\nexcept:\n import tensorflow as tf\ntf.app"
    last = read_code(text).uses[-1]
    assert not last.optional
    assert last.candidates == ("tensorflow.compat.v1.app", "tensorflow.app")


def test_settings():
    text = """
        import os
        BACKEND = "jax"
        os.environ["KERAS_BACKEND"] = BACKEND
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
        os.environ["PATH"] = prefix + "/bin"
    """
    assert [(s.variable, s.value, s.line) for s in read_code(dedent(text)).settings] == [
        ("KERAS_BACKEND", "jax", 4),
        ("TF_USE_LEGACY_KERAS", "1", 5),
    ]


def test_cells_share_their_imports_and_a_broken_one_costs_only_itself():
    cells = read_cells(["import pandas as pd", "x = (", "\npd.Panel\ndf.ix[0]"])
    assert cells[1].broken_line == 1
    assert [(use.name, use.sign, use.line) for use in cells[2].uses] == [
        ("pandas.Panel", "", 2),
        ("pandas", "pandas-ix", 3),
    ]


def test_python_2_is_named_and_still_read():
    text = """\
        import numpy as np
        try:
            import cPickle
        except ImportError, error:
            print "slow", np.int
        @decorated
        def f(a,
              b):  # why
            if a: print 'x'
            elif b:
                import yaml
            else:
                return np.float(10L)
    """
    code = read_code(dedent(text))
    assert (code.python2_line, code.broken_line) == (4, None)
    assert imports(text) == [("numpy", False), ("cPickle", True), ("yaml", False)]
    assert [(use.name, use.line) for use in code.uses if not use.optional][1:] == [
        ("yaml", 11),
        ("numpy.float", 13),
    ]


@pytest.mark.parametrize(
    "line", ["exec 'x'", "raise E, 'x'", "a <> b", "`a`", "chmod(0755)", "ur'x'", "print'x'"]
)
def test_each_form_of_python_2(line):
    assert read_code(f"import a\n{line}").python2_line == 2


@pytest.mark.parametrize("line", ["x = (1,", "!pip install x", "def f(:", "'open", "\0", "  x"])
def test_a_broken_line_is_not_python_2_and_hides_nothing(line):
    code = read_code(f"import a\n{line}\nfrom b import c\n")
    assert (code.python2_line, bool(code.broken_line)) == (None, True)
    assert [found.module for found in code.imports] == ["a", "b"]


HOSTILE = {
    "brackets": "(" * 20_000,
    "sum": "1" + "+1" * 20_000,
    "signs": "-" * 20_000 + "1",
    "attributes": "a" + ".b" * 20_000,
    "calls": "a" + ".b()" * 900,
    "lambdas": "lambda: " * 900 + "a",
    "elifs": "if a: pass\n" + "elif a: pass\n" * 1_500,
    "indents": "".join(" " * depth + "if a:\n" for depth in range(1_000)),
    "aliases": "a = a.b\n" * 1_500,
    "digits": "x = " + "9" * 20_000,
    "surrogate": "x = '\udc80'",
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_text_gives_an_answer(kind):
    assert imports(f"import a\n{HOSTILE[kind]}\nimport z") == [("a", False), ("z", False)]


PIECES = (
    "if a:|elif b:|else:|try:|except E, e:|finally:|import a|print 'x'|def f():|class A:|@d|(|)"
)
PIECES += "|'''|f'{|\\|\n|\n|\n|\n |\n\t|;|#|\f|lambda:|a.b|match a:|case 1:"
PIECES += "|return|\u2028|from . import *"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=20))
def test_any_text_keeps_the_import_before_it(pieces):
    assert read_code("import first\n" + "".join(pieces)).imports[0].module == "first"


def test_importing_a_package_imports_only_what_nothing_guards():
    files = {
        "p/__init__.py": '"""\nimport doc\n"""\nfrom . import a\nif main: import b',
        "p/a.py": "import yaml, scipy.io\ntry:\n import c\nexcept ImportError: pass",
        "p/unused.py": "import pandas",
    }
    assert imported_at_once(files) == {"yaml", "scipy"}
