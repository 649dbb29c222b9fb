"""Makes `import tensorflow` offer TensorFlow 1's names on TensorFlow 2.

Every Python start runs this file, so the work is in `views`, which loads only with TensorFlow.
"""

import sys
from importlib.machinery import PathFinder


class _Finder:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] != "tensorflow":
            return None
        from . import views

        return views.spec_of(name, path)


sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
