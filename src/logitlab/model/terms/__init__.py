"""The kinds of term, one in each file. model.json can hold any kind whose file is here."""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):
    import_module(f".{_module.name}", __name__)
