"""tf.contrib.training.HParams, which has no successor. Its protocol buffer form is left out."""

import json
import numbers
import re

_ASSIGNMENT = re.compile(r"([A-Za-z][\w.]*)\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))(?:$|,\s*)")
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


class HParams:
    """Named settings, each of which keeps the type of its first value."""

    def __init__(self, **kwargs):
        self._kinds = {}
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name, value):
        if getattr(self, name, None) is not None:
            raise ValueError("Hyperparameter name is reserved: " + name)
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ValueError("Multi-valued hyperparameters cannot be empty: " + name)
        self._kinds[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def set_hparam(self, name, value):
        kind, is_list = self._kinds[name]
        if isinstance(value, list) != is_list:
            raise ValueError("{} takes {}".format(name, "a list" if is_list else "one value"))
        checked = [_as_kind(name, kind, each) for each in (value if is_list else [value])]
        setattr(self, name, checked if is_list else checked[0])

    def del_hparam(self, name):
        if self._kinds.pop(name, None):
            delattr(self, name)

    def parse(self, values):
        """Reads text such as "rate=0.1,sizes=[1,2]"."""
        parsed, position = {}, 0
        while position < len(values):
            match = _ASSIGNMENT.match(values, position)
            if not match:
                raise ValueError("Malformed hyperparameter value: " + values[position:])
            (name, several, one), position = match.groups(), match.end()
            if name not in self._kinds or name in parsed:
                raise ValueError("Unknown or repeated hyperparameter: " + name)
            texts = [one] if several is None else filter(None, re.split("[ ,]", several))
            items = [_from_text(self._kinds[name][0], text) for text in texts]
            parsed[name] = items[0] if several is None else items
        return self.override_from_dict(parsed)

    def override_from_dict(self, values_dict):
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def parse_json(self, values_json):
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent=None, separators=None, sort_keys=False):
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self):
        return {name: getattr(self, name) for name in self._kinds}

    def get(self, key, default=None):
        return getattr(self, key) if key in self._kinds else default

    def __contains__(self, key):
        return key in self._kinds

    def __str__(self):
        return ",".join("{}={}".format(*each) for each in self.values().items())


def _from_text(kind, text):
    if kind is bool:
        return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))
    return kind(text)


def _as_kind(name, kind, value):
    if kind is type(None):
        return value
    fitting = {str: (str, bytes), int: numbers.Integral, float: numbers.Number}.get(kind, object)
    if not isinstance(value, fitting) or isinstance(value, bool) != (kind is bool):
        raise ValueError("{} takes a {}, not {!r}".format(name, kind.__name__, value))
    return kind(value)
